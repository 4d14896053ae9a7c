# Go is all that these targets need; test-node also needs Linux and root, and
# test-trust needs sops and cosign, or micromamba to get them.

GOLANGCI_LINT_VERSION := v2.12.2
CACHE := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/berth-e2e
PINNED_LINT := $(CACHE)/golangci-lint-$(GOLANGCI_LINT_VERSION)/golangci-lint
GOLANGCI_LINT := $(or $(shell command -v golangci-lint),$(PINNED_LINT))

KUBELET := $(CACHE)/kubelet-1.34
TRUST_PROGRAMS := $(CACHE)/sops-3.13.1-cosign-3.0.4

# Of the property tests, and of test-scale. For example: make test SEED=7
SEED ?= 1
export RAPID_SEED := $(SEED)

.PHONY: build test test-node test-trust test-peers test-scale test-chaos lint demo bench cluster programs

build:
	go build -o bin/berth ./cmd/berth

test: programs
	go test -race -timeout 30m ./...

# build comes first because the tests run where no module can be downloaded.
test-node: build programs
	e2e/node/install $(KUBELET)
	PATH="$$PATH:$(KUBELET)/bin" go test -race -tags node -timeout 30m ./e2e/node

# Encrypted files and signatures, with the real sops and cosign.
test-trust: programs trust-programs
	PATH="$$PATH:$(TRUST_PROGRAMS)/bin" go test -race -tags trust -run '^Test(Sops|Cosign)' ./e2e

.PHONY: trust-programs
trust-programs:
	command -v sops && command -v cosign || test -x $(TRUST_PROGRAMS)/bin/cosign || \
		micromamba create -q -y -p $(TRUST_PROGRAMS) -c conda-forge go-sops=3.13.1 cosign=3.0.4

# Takeover from the real helm, kubectl, kapp and timoni, which must be on PATH,
# and signatures to and from timoni.
test-peers: programs trust-programs
	PATH="$$PATH:$(TRUST_PROGRAMS)/bin" go test -count 1 -tags peers,trust -run '^TestPeer' ./e2e

# An instance of 10,000 objects, and longer runs of the seeded tests.
test-scale: programs
	go test -count 1 -timeout 60m -v ./e2e -run 'TestHugeInstance|TestRunCutOff|TestRandomHistory' -scale -seed $(SEED)
	go test -count 1 -v ./e2e -run TestUnchangedApplyCostsTheSame -unchanged-objects 1000

# 100 seeded deploys of 100 objects over a link where 30% of requests fail.
test-chaos: programs
	go test -count 1 -timeout 60m ./e2e -run TestDeploysSurviveRandomFailures -chaos-seeds $(or $(SEEDS),100)

lint: $(GOLANGCI_LINT)
	go vet -tags node,peers,trust ./...
	$(GOLANGCI_LINT) run --allow-serial-runners ./...

demo:
	@go run ./e2e/cmd/demo

# For example: make bench BENCH='--objects 10,1000 --latency 0,40ms'
bench:
	@go run ./e2e/bench $(BENCH)

cluster:
	@go run ./e2e/cmd/cluster

# Apart from the tests, because go test hides the progress of a first build.
programs:
	@go run ./e2e/cmd/cluster -build-only

$(PINNED_LINT):
	GOBIN=$(@D) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_LINT_VERSION)

include release.mk

.PHONY: pictures
pictures:
	go run ./e2e/cmd/pictures
