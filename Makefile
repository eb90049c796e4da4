SHELL := bash
.SHELLFLAGS := -euo pipefail -c
PACKAGES ?= ./...
# The linter's cache holds absolute paths. Shared with a checkout that has gone, it brings back excluded findings.
export GOLANGCI_LINT_CACHE := $(CURDIR)/.tools/lint-cache

.PHONY: release build test quick lint generate bench cluster cluster-down

build:
	CGO_ENABLED=0 go build -trimpath -o bin/joiner .

release:
	hack/release.sh

test:
	@[[ -n $$(type -P $${CHROMIUM:-} chromium chromium-browser google-chrome) ]] || printf '\n*** SKIPPING the tests of the pages: chromium not found.\n\n' >&2
	@PATH=$$(hack/tools.sh kube moto helm) && hack/test.sh all $(PACKAGES)

quick:
	@hack/test.sh quick $(PACKAGES)

lint:
	go vet $(PACKAGES)
	@PATH=$$(CI=true hack/tools.sh lint); set -x; golangci-lint run $(PACKAGES)

generate:
	hack/generate.sh

bench:
	go test -p 1 -run '^$$' -bench . -benchmem $(PACKAGES)

cluster: build
	hack/cluster.sh

cluster-down:
	hack/control-plane.sh down .cluster
