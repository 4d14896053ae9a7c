package main

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"os"
	"testing"
	"testing/fstest"

	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/validate"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func untar(archive io.Reader) fstest.MapFS {
	files := fstest.MapFS{}
	for r := tar.NewReader(archive); ; {
		header, err := r.Next()
		if errors.Is(err, io.EOF) {
			return files
		}
		if must(header, err).Typeflag == tar.TypeReg {
			files[header.Name] = &fstest.MapFile{Data: must(io.ReadAll(r)), Mode: header.FileInfo().Mode()}
		}
	}
}

func TestArchiveHoldsAnImageForEachLinuxBinary(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := os.CopyFS(".", fstest.MapFS{
		"amd64": {Data: []byte("for amd64")}, "arm64": {Data: []byte("for arm64")}, "checksums.txt": {Data: []byte("earlier\n")},
		"metadata.json": {Data: []byte(`{"version": "1.2.3", "date": "2026-01-02T03:04:05Z"}`)},
		"artifacts.json": {Data: []byte(`[
			{"type": "Binary", "goos": "linux", "goarch": "amd64", "path": "amd64"},
			{"type": "Binary", "goos": "darwin", "goarch": "arm64", "path": "other"},
			{"type": "Archive", "goos": "linux", "goarch": "arm64", "path": "other"},
			{"type": "Binary", "goos": "linux", "goarch": "arm64", "path": "arm64"}]`)},
	}); err != nil {
		t.Fatal(err)
	}
	if err := addImage("."); err != nil {
		t.Fatal(err)
	}

	const name = "berth_1.2.3_image.oci.tar"
	archive := must(os.ReadFile(name))
	if got, want := string(must(os.ReadFile("checksums.txt"))), fmt.Sprintf("earlier\n%x  %s\n", sha256.Sum256(archive), name); got != want {
		t.Errorf("checksums are %q, want %q", got, want)
	}
	if err := os.CopyFS("layout", untar(bytes.NewReader(archive))); err != nil {
		t.Fatal(err)
	}
	top := must(layout.ImageIndexFromPath("layout"))
	index := must(top.ImageIndex(must(top.IndexManifest()).Manifests[0].Digest))
	manifests := must(index.IndexManifest()).Manifests
	if err := validate.Index(index); err != nil || len(manifests) != 2 {
		t.Fatalf("%d images, %v", len(manifests), err)
	}
	for _, manifest := range manifests {
		image := must(index.Image(manifest.Digest))
		config, files := must(image.ConfigFile()).Config, untar(mutate.Extract(image))
		if program := files[config.Entrypoint[0][1:]]; string(program.Data) != "for "+manifest.Platform.Architecture || program.Mode != 0o755 {
			t.Errorf("%s starts %q, with mode %s", manifest.Platform, program.Data, program.Mode)
		}
		if config.User != "65532:65532" {
			t.Errorf("%s runs as %q", manifest.Platform, config.User)
		}
		if !x509.NewCertPool().AppendCertsFromPEM(files["etc/ssl/certs/ca-certificates.crt"].Data) {
			t.Errorf("%s trusts no authority", manifest.Platform)
		}
	}
}
