name: CI

on:
  push: {branches: [main]}
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        # Versions for which kind has a node image.
        kubernetes: [1.30.13, 1.34.3]
    env:
      K8S_VERSION: ${{ matrix.kubernetes }}
    steps:
      - uses: actions/checkout@v4
      - uses: dtolnay/rust-toolchain@1.95.0
        with:
          components: rustfmt, clippy
      - uses: Swatinem/rust-cache@v2
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
      # Ubuntu forbids user namespaces, without which the agent's tests beside a main process fail.
      - run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      # The tests download Ubuntu's database servers and Prometheus.
      - run: sudo apt-get update -qq
      - run: make lint
      - run: make unit
      - run: make docs distcheck integrations
      - run: make e2e-full

  # Not part of `make lint`, which must work offline: this downloads the advisory database.
  advisories:
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v4
      - uses: dtolnay/rust-toolchain@1.95.0
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
      - run: |
          PATH=$(.ci/tools cargo-deny)
          cargo deny --locked check advisories
