.PHONY: help demo test overload soak chaos disk-test fuzz fixture kind-test kind-test-long migration-test monitoring-test console-test lint bench bench-operator image crds

help:
	@sed -n 's/^\([a-z-]*\):.*## \(.*\)/make \1|\2/p' Makefile | awk -F '|' '{ printf "%-22s%s\n", $$1, $$2 }'

demo: ## Run the orders example in a kind cluster
	@scripts/demo

test: ## Run every test that needs no Kubernetes
	@scripts/test

overload: ## Overload a broker that has 256 MiB, at full size
	cargo build --release --package leveret-broker --package leveret-tests --all-targets
	LEVERET_TEST_FULL_SIZE=1 cargo test --release --package leveret-broker --package leveret-tests --test outside -- overload:: --nocapture --test-threads 1

soak: ## Churn a cluster for half an hour, and check that memory, open files and disk stay flat
	cargo build --release --package leveret-broker --package leveret-tests --all-targets
	cargo test --release --package leveret-broker --package leveret-tests --test outside -- overload::soak --ignored --nocapture

chaos: ## Break real clusters at random, and check that nothing confirmed is lost
	@scripts/chaos

disk-test: ## Run the broker on real disks that fill up and fail, as root
	@scripts/disk-test

fuzz: ## Run each fuzz target for ten minutes
	@scripts/fuzz

fixture: ## Save a data folder of the current format version for the tests
	@LEVERET_MAKE_FIXTURE=1 scripts/test node::fixtures

kind-test: ## Test the chart, the operator and the broker together in a kind cluster
	@scripts/kind-test --test-threads 3 --skip long:: $(TESTS)

kind-test-long: ## Test resizing, rollouts, lost nodes and draining, in a kind cluster of three nodes
	@scripts/kind-test-long

migration-test: ## Move from a real RabbitMQ to a Cluster in kind, killing each midway
	@scripts/migration-test

monitoring-test: ## Test the chart's alerts and dashboard in Prometheus
	@scripts/monitoring-test

console-test: ## Test the web console in Chromium
	@scripts/console test

lint: ## Check the Rust, the shell and the chart
	@scripts/lint

bench: ## Measure Leveret against RabbitMQ
	@scripts/bench

bench-operator: ## Measure the operator in a kind cluster
	@scripts/bench-operator

image: ## Build the images leveret:dev and orders-worker:dev
	@scripts/image

crds: ## Generate the chart's CRDs and the field reference from the Rust types
	cargo build --package leveret-operator
	cargo run --quiet --package leveret-operator -- reference >docs/resources.md
	cargo run --quiet --package leveret-operator -- crds >charts/leveret/crds/leveret.dev.yaml
