# Go is all that these targets need; test-node also needs Linux and root.

GOLANGCI_LINT_VERSION := v2.12.2
CACHE := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/berth-e2e
PINNED_LINT := $(CACHE)/golangci-lint-$(GOLANGCI_LINT_VERSION)/golangci-lint
GOLANGCI_LINT := $(or $(shell command -v golangci-lint),$(PINNED_LINT))

.PHONY: build test lint cluster programs

build:
	go build -o bin/berth ./cmd/berth

test: programs
	go test -race -timeout 30m ./...

lint: $(GOLANGCI_LINT)
	go vet ./...
	$(GOLANGCI_LINT) run --allow-serial-runners ./...

cluster:
	@go run ./e2e/cmd/cluster

# Apart from the tests, because go test hides the progress of a first build.
programs:
	@go run ./e2e/cmd/cluster -build-only

$(PINNED_LINT):
	GOBIN=$(@D) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_LINT_VERSION)
