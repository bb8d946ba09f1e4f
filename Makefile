CHART := charts/managed-lifecycle
# For `make install`: where to push the image, as REPOSITORY:TAG, and anything more for Helm.
IMAGE :=
PLATFORMS := linux/amd64,linux/arm64
HELM_ARGS :=

.PHONY: help demo up down test lint unit e2e bench generate install
.NOTPARALLEL:

help: ## List the targets
	@sed -n 's/^\([a-z0-9]*\):.*## /\1\t/p' Makefile | expand -t 10

demo: up ## Restart a Deployment under load, without and with a policy, and count the failed requests
	@e2e/demo

up: ## Start a cluster and install the chart; `e2e/cluster run kubectl ...` reaches it
	e2e/cluster up
	e2e/deploy

down: ## Remove that cluster
	e2e/cluster down

test: lint unit e2e ## Run every check

lint: ## Check formatting, lints, licences and the chart
	.ci/lint

# The agent is tested alone. Its features would have the operator's dependencies built twice.
unit: ## Run the tests that need no cluster
	cargo test --locked
	cargo test --locked -p lifecycle-agent

e2e: ## Run the tests on a real kubelet, in a cluster of their own
	e2e/test

bench: ## Measure the figures in docs/performance.md, each beside its peer
	bench/all

generate: ## Write the CRDs and docs/rules.md from the Rust code
	cargo run --locked --bin lifecycle-operator -- crds crds
	cp crds/*.yaml $(CHART)/files/
	UPDATE=1 cargo test --locked --lib rules

install: ## Build and push IMAGE=REPOSITORY:TAG, and install it into kubectl's current cluster
	@case '$(notdir $(IMAGE))' in *:*) ;; *) echo 'usage: make install IMAGE=REPOSITORY:TAG' >&2; exit 2;; esac
	docker buildx build --platform $(PLATFORMS) --tag '$(IMAGE)' --push .
	image='$(IMAGE)'; helm upgrade --install managed-lifecycle $(CHART) --namespace managed-lifecycle --create-namespace \
	  --set-string "image.repository=$${image%:*}" --set-string "image.tag=$${image##*:}" --wait $(HELM_ARGS)
