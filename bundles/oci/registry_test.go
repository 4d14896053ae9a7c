package oci

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"io/fs"
	"log"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-containerregistry/pkg/registry"
)

// testRegistry is a registry on loopback.
type testRegistry struct {
	*httptest.Server

	host, url string
	requests  atomic.Int64
	// unreachable makes pulls fail before they send anything.
	unreachable bool
	// gate, when set, sees each request first and reports whether it answered.
	gate atomic.Pointer[func(http.ResponseWriter, *http.Request) bool]
}

func startRegistry(t *testing.T) *testRegistry {
	t.Helper()
	return serveRegistry(t, (*httptest.Server).Start)
}

func serveRegistry(t *testing.T, start func(*httptest.Server)) *testRegistry {
	t.Helper()
	// Keep the user's own logins and credential helpers out of it.
	t.Setenv("DOCKER_CONFIG", writeFiles(t, map[string]string{"config.json": "{}"}))
	quiet := log.New(io.Discard, "", 0)
	r, handler := &testRegistry{}, registry.New(registry.Logger(quiet))
	r.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		r.requests.Add(1)
		if gate := r.gate.Load(); gate == nil || !(*gate)(w, req) {
			handler.ServeHTTP(w, req)
		}
	}))
	r.Config.ErrorLog = quiet
	start(r.Server)
	t.Cleanup(r.Close)
	r.host = r.Listener.Addr().String()
	r.url = Scheme + r.host + "/modules/shop"
	return r
}

func (r *testRegistry) intercept(gate func(http.ResponseWriter, *http.Request) bool) {
	r.gate.Store(&gate)
}

func (r *testRegistry) requireAuthorization(header string) {
	r.intercept(func(w http.ResponseWriter, req *http.Request) bool {
		if req.Header.Get("Authorization") == header {
			return false
		}
		w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
		w.WriteHeader(http.StatusUnauthorized)
		return true
	})
}

// push publishes files as the latest version, and returns the digest.
func (r *testRegistry) push(t *testing.T, version string, files map[string]string) string {
	t.Helper()
	pushed, err := New(Options{}).Push(t.Context(), PushRequest{Dir: writeFiles(t, files), URL: r.url, Version: version, Latest: true, Overwrite: true})
	must(t, err)
	return pushed.Digest
}

// pull pulls as a new process would.
func (r *testRegistry) pull(t *testing.T, cacheDir, version, digest string) (*Module, error) {
	t.Helper()
	client := New(Options{CacheDir: cacheDir})
	client.tagTimeout = time.Hour // however slow the machine
	if r.unreachable {
		client.transport = noNetwork{}
	}
	return client.Pull(t.Context(), r.url, version, digest)
}

func moduleFiles(more map[string]string) map[string]string {
	files := map[string]string{"cue.mod/module.cue": `module: "example.com/shop"`, "timoni.cue": "package main", "values.cue": "values: {}"}
	maps.Copy(files, more)
	return files
}

func writeFiles(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, text := range files {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	return dir
}

func wantFiles(t *testing.T, dir string, want map[string]string) {
	t.Helper()
	got, top := map[string]string{}, os.DirFS(dir)
	must(t, fs.WalkDir(top, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := fs.ReadFile(top, name)
		got[name] = string(data)
		return err
	}))
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("files (-want +got):\n%s", diff)
	}
}

// layerOf archives headers alone, so an entry may claim any size.
func layerOf(tb testing.TB, headers ...tar.Header) []byte {
	tb.Helper()
	var out bytes.Buffer
	zipped := gzip.NewWriter(&out)
	for _, header := range headers {
		must(tb, tar.NewWriter(zipped).WriteHeader(&header))
	}
	must(tb, zipped.Close())
	return out.Bytes()
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got error %v, want one with %q", err, text)
	}
}

func wantStatus(t *testing.T, err error, status int) {
	t.Helper()
	if failed, ok := errors.AsType[*RegistryError](err); !ok || failed.StatusCode != status {
		t.Errorf("got error %v, want status %d from the registry", err, status)
	}
}

// noNetwork is a transport that sends nothing.
type noNetwork struct{}

func (noNetwork) RoundTrip(*http.Request) (*http.Response, error) { return nil, http.ErrNotSupported }
