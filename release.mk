# Installing, packaging and auditing. Included by the Makefile.

GORELEASER_VERSION := v2.11.2
PINNED_GORELEASER := $(CACHE)/goreleaser-$(GORELEASER_VERSION)/goreleaser
GORELEASER := $(or $(shell command -v goreleaser),$(PINNED_GORELEASER))
GOVULNCHECK_VERSION := v1.10.0

# The flags of .goreleaser.yaml, so that all these builds share compiled packages.
STATIC := CGO_ENABLED=0 GOFLAGS="$$(go env GOFLAGS) -trimpath"
# What the packages hold beside the binary. GoReleaser wants dist/ to itself.
SHARE := bin/share

.PHONY: install dist share reference vuln

# Go takes the version from the tag or the commit.
install:
	$(STATIC) go install -buildvcs=auto -ldflags '-s -w' ./cmd/berth

dist: $(GORELEASER) share
	$(GORELEASER) release --clean --timeout 2h $(if $(shell git tag --points-at HEAD),--skip=publish,--snapshot)
	$(STATIC) go run ./internal/release/image dist

share:
	rm -rf $(SHARE) && mkdir -p $(SHARE)/completions $(SHARE)/man
	$(STATIC) go test -count 1 -vet off -run '^TestManPages$$' ./cmd/berth -man '$(CURDIR)/$(SHARE)/man'
	gzip -9n $(SHARE)/man/*.1
	$(STATIC) go build -o $(SHARE)/berth ./cmd/berth
	$(SHARE)/berth completion bash > $(SHARE)/completions/berth.bash
	$(SHARE)/berth completion zsh > $(SHARE)/completions/_berth
	$(SHARE)/berth completion fish > $(SHARE)/completions/berth.fish
	$(SHARE)/berth completion powershell > $(SHARE)/completions/berth.ps1

reference:
	go test -count 1 -run '^TestCommandReference$$' ./cmd/berth -update-reference

vuln:
	go run golang.org/x/vuln/cmd/govulncheck@$(GOVULNCHECK_VERSION) ./cmd/berth

$(PINNED_GORELEASER):
	GOBIN=$(@D) go install github.com/goreleaser/goreleaser/v2@$(GORELEASER_VERSION)
