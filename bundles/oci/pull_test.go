package oci

import (
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/remote"
)

func TestPullSelectsByVersionAndDigest(t *testing.T) {
	r, cacheDir := startRegistry(t), t.TempDir()
	digests := map[string]string{}
	for _, version := range []string{"2.0.0", "1.0.0"} {
		digests[version] = r.push(t, version, moduleFiles(map[string]string{"version": version}))
	}
	for _, c := range []struct{ version, digest, want, wantErr string }{
		{want: "2.0.0"},
		{version: "1.0.0", want: "1.0.0"},
		{digest: digests["2.0.0"], want: "2.0.0"},
		{version: Latest, digest: digests["2.0.0"], want: "2.0.0"},
		{version: "2.0.0", digest: digests["2.0.0"], want: "2.0.0"},
		{version: "1.0.0", digest: digests["2.0.0"], wantErr: "digest mismatch"},
		{version: "3.0.0", wantErr: "MANIFEST_UNKNOWN"},
		{version: ">=1", wantErr: "one exact version"},
		{digest: "abc", wantErr: "64 hexadecimal digits"},
	} {
		for _, dir := range []string{t.TempDir(), cacheDir} {
			module, err := r.pull(t, dir, c.version, c.digest)
			if c.wantErr != "" {
				wantError(t, err, c.wantErr)
				continue
			}
			must(t, err)
			if module.Version != c.want || module.Digest != digests[c.want] {
				t.Errorf("%+v: got %+v", c, module)
			}
			wantFiles(t, module.Dir, moduleFiles(map[string]string{"version": c.want}))
		}
	}
}

func TestPinnedModuleNeedsNoRegistry(t *testing.T) {
	r, cacheDir := startRegistry(t), t.TempDir()
	digest := r.push(t, "1.0.0", moduleFiles(nil))
	_, err := r.pull(t, cacheDir, "1.0.0", "")
	must(t, err)
	before := r.requests.Load()
	_, err = r.pull(t, cacheDir, "", digest)
	must(t, err)
	if sent := r.requests.Load() - before; sent != 0 {
		t.Errorf("a cached digest took %d requests", sent)
	}

	r.intercept(func(w http.ResponseWriter, _ *http.Request) bool {
		w.WriteHeader(http.StatusNotImplemented)
		return true
	})
	_, err = r.pull(t, cacheDir, "1.0.0", digest)
	must(t, err)

	r.unreachable = true
	module, err := r.pull(t, cacheDir, "1.0.0", digest)
	must(t, err)
	wantFiles(t, module.Dir, moduleFiles(nil))
	_, err = r.pull(t, cacheDir, "1.0.0", "")
	wantError(t, err, http.ErrNotSupported.Error())
	_, err = r.pull(t, cacheDir, "2.0.0", digest)
	wantError(t, err, http.ErrNotSupported.Error())
}

func TestSilentRegistryHoldsUpNoPinnedModule(t *testing.T) {
	r, cacheDir := startRegistry(t), t.TempDir()
	digest := r.push(t, "1.0.0", moduleFiles(nil))
	_, err := r.pull(t, cacheDir, "1.0.0", digest)
	must(t, err)
	wake := make(chan struct{})
	r.intercept(func(http.ResponseWriter, *http.Request) bool {
		<-wake
		return false
	})
	client := New(Options{CacheDir: cacheDir})
	client.tagTimeout = 0
	_, err = client.Pull(t.Context(), r.url, "1.0.0", digest)
	close(wake)
	must(t, err)
	// Giving up on the registry once must not spoil later pulls.
	_, err = client.Pull(t.Context(), r.url, Latest, "")
	must(t, err)
}

func TestMovedTagIsNoticedThoughCached(t *testing.T) {
	r, cacheDir := startRegistry(t), t.TempDir()
	digest := r.push(t, "1.0.0", moduleFiles(nil))
	_, err := r.pull(t, cacheDir, "1.0.0", digest)
	must(t, err)
	r.push(t, "1.0.0", moduleFiles(map[string]string{"new.cue": ""}))
	_, err = r.pull(t, cacheDir, "1.0.0", digest)
	wantError(t, err, "digest mismatch")
}

func TestDamagedCacheHeals(t *testing.T) {
	r, files := startRegistry(t), moduleFiles(map[string]string{"templates/app.cue": "a: 1"})
	digest := r.push(t, "1.0.0", files)
	outside := writeFiles(t, map[string]string{"app.cue": "a: 2"})
	write := func(path ...string) error { return os.WriteFile(filepath.Join(path...), []byte("a: 3"), 0o600) }
	for what, damage := range map[string]func(dir string) error{
		"edited file":  func(dir string) error { return write(dir, "templates/app.cue") },
		"added file":   func(dir string) error { return write(dir, "extra.cue") },
		"removed file": func(dir string) error { return os.Remove(dir + "/values.cue") },
		"directory for a file": func(dir string) error {
			return errors.Join(os.Remove(dir+"/values.cue"), os.Mkdir(dir+"/values.cue", 0o700), write(dir, "values.cue/x"))
		},
		"link for a directory": func(dir string) error {
			return errors.Join(os.RemoveAll(dir+"/templates"), os.Symlink(outside, dir+"/templates"))
		},
		"every blob": func(dir string) error {
			blobs, err := filepath.Glob(dir + "/../../blobs/*")
			if len(blobs) != 3 {
				t.Errorf("got blobs %q, want a manifest and two layers", blobs)
			}
			for _, blob := range blobs {
				err = errors.Join(err, write(blob))
			}
			return err
		},
	} {
		t.Run(what, func(t *testing.T) {
			cacheDir := t.TempDir()
			module, err := r.pull(t, cacheDir, "", digest)
			must(t, err)
			must(t, damage(module.Dir))
			module, err = r.pull(t, cacheDir, "", digest)
			must(t, err)
			wantFiles(t, module.Dir, files)
			wantFiles(t, outside, map[string]string{"app.cue": "a: 2"})
		})
	}
}

func TestClientsShareOneCacheAtOnce(t *testing.T) {
	r, cacheDir := startRegistry(t), t.TempDir()
	files := moduleFiles(map[string]string{"a/b/c.cue": strings.Repeat("x", 1<<18)})
	r.push(t, "1.0.0", files)
	var group sync.WaitGroup
	for range 12 {
		group.Go(func() {
			if module, err := r.pull(t, cacheDir, "1.0.0", ""); err != nil {
				t.Error(err)
			} else {
				wantFiles(t, module.Dir, files)
			}
		})
	}
	group.Wait()
}

func TestOneClientPullsOnce(t *testing.T) {
	r := startRegistry(t)
	r.push(t, "1.0.0", moduleFiles(nil))
	client, before := New(Options{CacheDir: t.TempDir()}), r.requests.Load()
	var group sync.WaitGroup
	for range 20 {
		group.Go(func() {
			if _, err := client.Pull(t.Context(), r.url, "1.0.0", ""); err != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
	if sent := r.requests.Load() - before; sent != 4 {
		t.Errorf("got %d requests, want a ping, a manifest and two layers", sent)
	}
}

func TestPullRefusesWhatIsNotTheModule(t *testing.T) {
	r := startRegistry(t)
	tag, err := name.NewTag(strings.TrimPrefix(r.url, Scheme) + ":image")
	must(t, err)
	must(t, remote.Write(tag, empty.Image))
	_, err = r.pull(t, t.TempDir(), "image", "")
	wantError(t, err, "not a module")

	r.push(t, "1.0.0", moduleFiles(nil))
	r.intercept(func(w http.ResponseWriter, req *http.Request) bool {
		blob := strings.Contains(req.URL.Path, "/blobs/")
		if blob {
			_, _ = w.Write(make([]byte, 1<<16))
		}
		return blob
	})
	_, err = r.pull(t, t.TempDir(), "1.0.0", "")
	wantError(t, err, "does not match its digest")
}

func TestLayersAreBoundedBeforeDownload(t *testing.T) {
	for _, sizes := range [][]int64{{maxBytes + 1}, {maxBytes, 1}, {-1}, make([]int64, maxLayers+1)} {
		m := manifest{Manifest: &v1.Manifest{}}
		for _, size := range sizes {
			m.Layers = append(m.Layers, v1.Descriptor{MediaType: layerMediaType, Size: size})
		}
		if _, err := contentLayers(m); !errors.Is(err, errTooLarge) {
			t.Errorf("sizes %v: got %v", sizes, err)
		}
	}
}

func TestPullToStaysInItsDirectory(t *testing.T) {
	r := startRegistry(t)
	r.push(t, "1.0.0", moduleFiles(nil))
	client := New(Options{CacheDir: t.TempDir()})
	dir := writeFiles(t, map[string]string{"values.cue": "old", "notes": "mine"})
	_, err := client.PullTo(t.Context(), r.url, "", "", dir)
	must(t, err)
	wantFiles(t, dir, moduleFiles(map[string]string{"notes": "mine"}))

	dir, outside := t.TempDir(), t.TempDir()
	must(t, os.Symlink(outside, dir+"/cue.mod"))
	_, err = client.PullTo(t.Context(), r.url, "", "", dir)
	wantError(t, err, "cue.mod")
	wantFiles(t, outside, map[string]string{})
}
