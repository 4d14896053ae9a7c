# Run by `make dist`, which first writes bin/share and afterwards adds the image.
version: 2
project_name: berth

builds:
  - main: ./cmd/berth
    env: [CGO_ENABLED=0]
    goos: [linux, darwin, windows]
    goarch: [amd64, arm64]
    flags: [-trimpath]
    ldflags: ["-s -w -X main.version=v{{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"

snapshot:
  version_template: "{{ incpatch .Version }}-dev.g{{ .ShortCommit }}"

archives:
  - formats: [tar.gz]
    format_overrides:
      - goos: windows
        formats: [zip]
    wrap_in_directory: true
    files:
      - LICENSE
      - README*
      - docs/*.md
      - docs/images/*
      - docs/schema/*.json
      - { src: bin/share/completions/*, dst: completions }
      - { src: bin/share/man/*, dst: man }

nfpms:
  - formats: [deb]
    file_name_template: "{{ .ConventionalFileName }}"
    maintainer: The berth authors
    description: Deploy to Kubernetes, and learn whether it is ready and why not
    license: Apache-2.0
    section: admin
    mtime: "{{ .CommitDate }}"
    recommends: [ca-certificates]
    contents:
      - { src: LICENSE, dst: /usr/share/doc/berth/copyright }
      - { src: docs/*.md, dst: /usr/share/doc/berth/ }
      - { src: bin/share/man/*, dst: /usr/share/man/man1/ }
      - { src: bin/share/completions/berth.bash, dst: /usr/share/bash-completion/completions/berth }
      - { src: bin/share/completions/_berth, dst: /usr/share/zsh/vendor-completions/_berth }
      - { src: bin/share/completions/berth.fish, dst: /usr/share/fish/vendor_completions.d/berth.fish }

checksum:
  name_template: checksums.txt

changelog:
  disable: true

release:
  disable: true
