package main

import (
	"archive/tar"
	"bytes"
	"encoding/pem"
	"errors"
	"io"
	"os"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"golang.org/x/crypto/x509roots/fallback/bundle"
)

// index holds an image for each Linux binary.
func (r release) index() (v1.ImageIndex, error) {
	var images []mutate.IndexAddendum
	for _, artifact := range r.Artifacts {
		if artifact.Type != "Binary" || artifact.Goos != "linux" {
			continue
		}
		image, err := r.image(artifact.Path, artifact.Goarch)
		if err != nil {
			return nil, err
		}
		platform := &v1.Platform{OS: "linux", Architecture: artifact.Goarch}
		images = append(images, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: platform}})
	}
	if len(images) == 0 {
		return nil, errors.New("artifacts.json lists no Linux binary")
	}
	return mutate.AppendManifests(empty.Index, images...), nil
}

func (r release) image(binary, architecture string) (v1.Image, error) {
	files, err := rootFilesystem(binary, r.Date)
	if err != nil {
		return nil, err
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(files)), nil }
	layer, err := tarball.LayerFromOpener(open, tarball.WithMediaType(types.OCILayer), tarball.WithCompressedCaching)
	if err != nil {
		return nil, err
	}
	base := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON)
	base, err = mutate.ConfigFile(base, &v1.ConfigFile{
		OS: "linux", Architecture: architecture, Created: v1.Time{Time: r.Date}, RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{
			// A number, because that is all that a kubelet can check runAsNonRoot against.
			User:       "65532:65532",
			Entrypoint: []string{"/usr/local/bin/berth"},
			Env:        []string{"PATH=/usr/local/bin", "HOME=/home/berth"},
			WorkingDir: "/home/berth",
			Labels: map[string]string{
				"org.opencontainers.image.title":    "berth",
				"org.opencontainers.image.version":  r.Version,
				"org.opencontainers.image.revision": r.Commit,
				"org.opencontainers.image.licenses": "Apache-2.0",
			},
		},
	})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(base, layer)
}

func rootFilesystem(binary string, date time.Time) ([]byte, error) {
	program, err := os.ReadFile(binary)
	if err != nil {
		return nil, err
	}
	var files bytes.Buffer
	w := tar.NewWriter(&files)
	// tar takes a name that ends in a slash for a directory.
	for _, file := range []struct {
		name    string
		mode    int64
		owner   int
		content []byte
	}{
		{"etc/", 0o755, 0, nil},
		{"etc/group", 0o644, 0, []byte("berth:x:65532:\n")},
		{"etc/passwd", 0o644, 0, []byte("berth:x:65532:65532::/home/berth:/sbin/nologin\n")},
		{"etc/ssl/", 0o755, 0, nil},
		{"etc/ssl/certs/", 0o755, 0, nil},
		{"etc/ssl/certs/ca-certificates.crt", 0o644, 0, rootCertificates()},
		{"home/", 0o755, 0, nil},
		{"home/berth/", 0o755, 65532, nil},
		{"tmp/", 0o1777, 0, nil},
		{"usr/", 0o755, 0, nil},
		{"usr/local/", 0o755, 0, nil},
		{"usr/local/bin/", 0o755, 0, nil},
		{"usr/local/bin/berth", 0o755, 0, program},
	} {
		header := tar.Header{Name: file.name, Mode: file.mode, Uid: file.owner, Gid: file.owner, Size: int64(len(file.content)), ModTime: date}
		if err := w.WriteHeader(&header); err != nil {
			return nil, err
		}
		if _, err := w.Write(file.content); err != nil {
			return nil, err
		}
	}
	err = w.Close()
	return files.Bytes(), err
}

// rootCertificates are Mozilla's, not the build machine's, which may trust private authorities.
func rootCertificates() []byte {
	var all []byte
	for root := range bundle.Roots() {
		// A PEM file cannot say that a root is trusted only in part.
		if root.Constraint == nil {
			all = append(all, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
		}
	}
	return all
}

// ociArchive is a tar of an OCI image layout that holds the index under a tag.
func ociArchive(index v1.ImageIndex, tag string) ([]byte, error) {
	dir, err := os.MkdirTemp("", "berth-image")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir) //nolint:errcheck // the archive is whole without it
	names := map[string]string{"org.opencontainers.image.ref.name": tag, "io.containerd.image.name": "localhost/berth:" + tag}
	top := mutate.AppendManifests(empty.Index, mutate.IndexAddendum{Add: index, Descriptor: v1.Descriptor{Annotations: names}})
	if _, err := layout.Write(dir, top); err != nil {
		return nil, err
	}
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	err = errors.Join(w.AddFS(os.DirFS(dir)), w.Close())
	return archive.Bytes(), err
}
