name: Release

on:
  push: {tags: ['v[0-9]*']}

permissions:
  contents: read

defaults:
  run: {shell: bash}

jobs:
  version:
    runs-on: ubuntu-24.04
    timeout-minutes: 5
    steps:
      - uses: actions/checkout@v4
      - run: release/version "$GITHUB_REF_NAME"

  test:
    needs: version
    uses: ./.github/workflows/ci.yml

  linux:
    needs: version
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    # The Dockerfile's compiler. Its glibc is older than the runner's, so the plugin runs on more machines.
    container: rust:1.95-bookworm
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - run: release/build programs
      - uses: actions/upload-artifact@v4
        with: {name: 'programs-${{ matrix.runner }}', path: programs, if-no-files-found: error}

  plugin:
    needs: version
    strategy:
      matrix:
        include:
          - {runner: macos-15, target: aarch64-apple-darwin}
          - {runner: macos-15, target: x86_64-apple-darwin}
          # Static, so that users need not install the Visual C++ runtime.
          - {runner: windows-2025, target: x86_64-pc-windows-msvc, flags: -C target-feature=+crt-static}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    steps:
      # bash needs the line ends of the scripts unchanged.
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v4
      - uses: dtolnay/rust-toolchain@1.95.0
        with:
          targets: ${{ matrix.target }}
      - run: release/build programs ${{ matrix.target }}
        env:
          RUSTFLAGS: ${{ matrix.flags }}
      - uses: actions/upload-artifact@v4
        with: {name: 'programs-${{ matrix.target }}', path: programs, if-no-files-found: error}

  publish:
    needs: [test, linux, plugin]
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    permissions:
      contents: write
      packages: write
      # For a certificate that names this workflow, in the place of a key.
      id-token: write
    env:
      SOURCE_URL: ${{ github.server_url }}/${{ github.repository }}
      DOWNLOAD_URL: ${{ github.server_url }}/${{ github.repository }}/releases/download/${{ github.ref_name }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with: {pattern: programs-*, path: programs, merge-multiple: true}
      # An image's name must be in lower case.
      - run: echo "IMAGE_REPOSITORY=ghcr.io/${GITHUB_REPOSITORY,,}" >>"$GITHUB_ENV"
      - uses: dtolnay/rust-toolchain@1.95.0
      - uses: sigstore/cosign-installer@v4.0.0
      # The runner has helm, jq and skopeo.
      - run: release/pack programs dist
      # The image goes first, so that no published file names an image that is not there.
      - name: Push the image
        env:
          TOKEN: ${{ github.token }}
        run: |
          skopeo login --username "$GITHUB_ACTOR" --password-stdin "${IMAGE_REPOSITORY%%/*}" <<<"$TOKEN"
          version=${GITHUB_REF_NAME#v}
          skopeo copy --all --preserve-digests "oci-archive:dist/managed-lifecycle-$version.oci.tar" "docker://$IMAGE_REPOSITORY:$version"
      - name: Sign the image and the checksums
        env:
          TOKEN: ${{ github.token }}
        run: |
          cosign login --username "$GITHUB_ACTOR" --password-stdin "${IMAGE_REPOSITORY%%/*}" <<<"$TOKEN"
          digest=$(tar -xOf dist/*.oci.tar index.json | jq -r '.manifests[0].digest')
          cosign sign --yes "$IMAGE_REPOSITORY@$digest"
          cosign sign-blob --yes --bundle dist/SHA256SUMS.sigstore.json dist/SHA256SUMS
      - name: Publish the files
        env:
          GH_TOKEN: ${{ github.token }}
          PRERELEASE: ${{ contains(github.ref_name, '-') }}
        run: gh release create "$GITHUB_REF_NAME" dist/* --verify-tag --generate-notes --prerelease="$PRERELEASE"
