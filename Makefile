CHART := charts/managed-lifecycle
# For `make install`: where to push the image, as REPOSITORY:TAG, and anything more for Helm.
IMAGE :=
PLATFORMS := linux/amd64,linux/arm64
HELM_ARGS :=
SEEDS := 100000
# `make dist` reads IMAGE_REPOSITORY, DOWNLOAD_URL, SOURCE_URL, COSIGN_KEY and PROFILE. docs/architecture.md has their defaults.

.PHONY: help demo up down test lint unit simulate fuzz distcheck integrations docs page-test e2e e2e-full nodes-test workers-test upgrade-test image-volume-test bench generate dist reproduce install
.NOTPARALLEL:

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "%-17s %s\n", $$1, $$2 }' Makefile

demo: up ## Verify a rollout, apply the suggested policy, and verify it again
	@e2e/demo

up: ## Start a cluster and install the chart; `e2e/cluster run kubectl ...` reaches it
	e2e/cluster up
	e2e/deploy

down: ## Remove that cluster
	e2e/cluster down

test: ## Run lint, docs, unit, distcheck, integrations and e2e: the checks that every change must pass
	cargo fmt --all --check
	BESIDE_ALL='make lint docs distcheck integrations && .ci/unit --untimed' BESIDE_FAULTS='.ci/unit --timed' e2e/test

lint: ## Check formatting, lints, licences and the chart
	.ci/stage lint .ci/lint

unit: ## Run the tests that need no cluster
	.ci/unit

simulate: ## Run the controllers through SEEDS=100000 seeds of faults, or print the history of SEED=N
	SEEDS=$(SEEDS) $(if $(SEED),SEED=$(SEED)) cargo test --locked --profile simulation -p managed-lifecycle --lib every_promise_holds -- --nocapture

fuzz: ## Fuzz the relay's framing for an hour
	relay/fuzz/run

distcheck: ## Check the agent's size, and the scripts that pack a release
	.ci/stage distcheck release/test

integrations: ## Run the plugin through Helm 3, Helm 4, Kustomize, pre-commit and the GitHub Action's script
	.ci/stage integrations integrations/test

docs: ## Build the manual as a site in target/book, and check every link
	.ci/stage docs .ci/docs

page-test: ## Use the audit page in Chromium
	integrations/page-test/run

e2e: ## Run the tests on a real kubelet, in a cluster of their own
	e2e/test

e2e-full: ## The same, with every fault test
	e2e/test --full

nodes-test: ## Drain a node and lose one, in a cluster of two nodes
	e2e/nodes

workers-test: ## Scale down, roll out and drain real workers with tasks of a minute, with and without a policy
	SUITE=workers e2e/nodes

upgrade-test: ## Upgrade from each release and roll back, under load
	e2e/upgrade f5f3a46
	e2e/upgrade 577f3b4

image-volume-test: ## Test agent.imageVolume, with a containerd from Debian's next release
	e2e/image-volume

bench: ## Measure the figures in docs/performance.md, each beside its peer
	@[ "$$(uname -s)" = Linux ] || { echo 'make bench needs Linux: it reads /proc and makes namespaces' >&2; exit 1; }
	bench/all

generate: ## Write the CRDs, the copies of their schema, and docs/rules.md from the Rust code
	cargo run --locked --bin lifecycle-operator -- crds crds
	cp crds/*.yaml $(CHART)/files/
	UPDATE=1 cargo test --locked --lib --bins -- rules known_fields policy_schema

dist: ## Write a release's files to dist/, without Docker
	release/dist

reproduce: ## Build the programs of this commit twice, and compare them
	release/reproduce

install: ## Build and push IMAGE=REPOSITORY:TAG, and install it into kubectl's current cluster
	@case '$(notdir $(IMAGE))' in *:*) ;; *) echo 'usage: make install IMAGE=REPOSITORY:TAG' >&2; exit 2;; esac
	@command -v helm >/dev/null || { echo 'install helm' >&2; exit 1; }
	release/push '$(IMAGE)' '$(PLATFORMS)'
	image='$(IMAGE)'; helm upgrade --install managed-lifecycle $(CHART) --namespace managed-lifecycle --create-namespace \
	  --set-string "image.repository=$${image%:*}" --set-string "image.tag=$${image##*:}" --wait $(HELM_ARGS)
