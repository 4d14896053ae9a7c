package chart_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"log"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"berth.dev/berth/bundles/chart"
)

var versions = []string{"1.0.0", "1.10.0", "1.2.0+build", "2.0.0", "3.0.0-rc.1"}

func (f files) archive(t *testing.T) []byte {
	var data bytes.Buffer
	zipped := gzip.NewWriter(&data)
	w := tar.NewWriter(zipped)
	for _, path := range slices.Sorted(maps.Keys(f)) {
		check(t, w.WriteHeader(&tar.Header{Name: "chart/" + path, Size: int64(len(f[path]))}))
		_, err := io.WriteString(w, f[path])
		check(t, err)
	}
	check(t, errors.Join(w.Close(), zipped.Close()))
	return data.Bytes()
}

func packaged(t *testing.T, version string) []byte {
	return files{"Chart.yaml": metadata("db", version), "templates/a.yaml": manifest("ConfigMap", "{{ .Chart.Name }}", "version: v{{ .Chart.Version }}")}.archive(t)
}

func digestOf(data []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(data)) }

// isolate keeps the user's own Helm and Docker settings out, and returns their directory.
func isolate(t *testing.T) string {
	dir := t.TempDir()
	t.Setenv("HELM_REPOSITORY_CONFIG", filepath.Join(dir, "repositories.yaml"))
	t.Setenv("HELM_REGISTRY_CONFIG", filepath.Join(dir, "registry.json"))
	t.Setenv("DOCKER_CONFIG", dir)
	return dir
}

type server struct {
	*httptest.Server
	requests atomic.Int32
}

// serve starts a server that wants the password, if there is one, and else none.
func serve(t *testing.T, password string, handler http.Handler) *server {
	s := &server{}
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.requests.Add(1)
		if _, given, _ := r.BasicAuth(); given != password {
			w.Header().Set("WWW-Authenticate", `Basic realm="charts"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		handler.ServeHTTP(w, r)
	}))
	t.Cleanup(s.Close)
	return s
}

// startRepository serves chart db under /charts, with archives at base.
func startRepository(t *testing.T, password, base string) *server {
	served := files{"index.yaml": "apiVersion: v1\nentries:\n  db:\n"}
	for _, version := range versions {
		data := packaged(t, version)
		served[version+".tgz"] = string(data)
		served["index.yaml"] += fmt.Sprintf("  - {version: %s, digest: %s, urls: ['%s%[1]s.tgz']}\n", version, digestOf(data)[7:], base)
	}
	return serve(t, password, http.StripPrefix("/charts", http.FileServer(http.Dir(served.write(t, t.TempDir())))))
}

// startRegistry serves chart db and a module, and returns their prefix and the digests.
func startRegistry(t *testing.T, password string) (s *server, prefix string, digests map[string]string) {
	s, digests = serve(t, password, registry.New(registry.Logger(log.New(io.Discard, "", 0)))), map[string]string{}
	host := strings.TrimPrefix(s.URL, "http://")
	push := func(path, version string, config types.MediaType) {
		image, err := mutate.AppendLayers(mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), config),
			static.NewLayer(packaged(t, version), "application/vnd.cncf.helm.chart.content.v1.tar+gzip"))
		check(t, err)
		ref, err := name.ParseReference(host + path + ":" + strings.ReplaceAll(version, "+", "_"))
		check(t, err)
		check(t, remote.Write(ref, image, remote.WithAuth(&authn.Basic{Username: "me", Password: password})))
		digest, err := image.Digest()
		check(t, err)
		digests[version] = digest.String()
	}
	push("/charts/module", "1.0.0", "application/vnd.timoni.config.v1+json")
	for _, version := range versions {
		push("/charts/db", version, "application/vnd.cncf.helm.config.v1+json")
	}
	return s, "oci://" + host + "/charts", digests
}

func load(t *testing.T, options chart.Options, ref chart.Reference) (*chart.Chart, error) {
	if options.CacheDir == "" {
		options.CacheDir = t.TempDir()
	}
	return chart.NewLoader(options).Load(t.Context(), ref)
}

func TestVersionsAndDigests(t *testing.T) {
	isolate(t)
	repo := startRepository(t, "", "")
	oci, prefix, digests := startRegistry(t, "")
	for kind, source := range map[string]struct {
		*server
		ref    chart.Reference
		digest string
	}{
		"repository":       {repo, chart.Reference{Chart: "db", Repository: repo.URL + "/charts"}, digestOf(packaged(t, "1.0.0"))},
		"registry":         {oci, chart.Reference{Chart: prefix + "/db"}, digests["1.0.0"]},
		"registry as repo": {oci, chart.Reference{Chart: "db", Repository: prefix}, digests["1.0.0"]},
	} {
		t.Run(kind, func(t *testing.T) {
			options, ref := chart.Options{CacheDir: t.TempDir()}, source.ref
			get := func(version, digest string) (*chart.Chart, error) {
				ref.Version, ref.Digest = version, digest
				return load(t, options, ref)
			}
			c, err := get("", source.digest)
			check(t, err)
			if c.Source.Version != "1.0.0" || c.Source.Digest != source.digest || c.Source.Chart != "db" || !strings.HasSuffix(c.Source.Location, "/charts/db") {
				t.Errorf("got %+v", c.Source)
			}
			for wanted, want := range map[string]string{"": "2.0.0", "^1": "1.10.0", "~1.2": "1.2.0+build", "1.2.0+build": "1.2.0+build", ">=3.0.0-0": "3.0.0-rc.1"} {
				if c, err := get(wanted, ""); err != nil || c.Source.Version != want {
					t.Errorf("version %q: got %+v, %v", wanted, c, err)
				}
			}
			_, err = get("^4", "")
			wantError(t, err, "the highest is 3.0.0-rc.1")
			_, err = get("2.0.0", source.digest)
			wantError(t, err, `has version "1.0.0", not "2.0.0"`)
			_, err = get("2.0.0", digestOf(nil))
			wantError(t, err, digestOf(nil))
			_, err = get("", "sha256:../x")
			wantError(t, err, "64 hexadecimal digits")

			source.requests.Store(0)
			if _, err := get("1.0.0", source.digest); err != nil || source.requests.Load() > 0 {
				t.Errorf("a pinned chart in the cache took %d requests: %v", source.requests.Load(), err)
			}
			check(t, os.WriteFile(filepath.Join(options.CacheDir, "blobs", source.digest[7:]), packaged(t, "9.9.9"), 0o600))
			if c, err := get("", source.digest); err != nil || c.Source.Version != "1.0.0" {
				t.Errorf("a damaged cache gave %+v, %v", c, err)
			}
		})
	}
	if _, err := load(t, chart.Options{}, chart.Reference{Chart: prefix + "/module"}); !errors.Is(err, chart.ErrNotChart) {
		t.Errorf("a module gave %v", err)
	}
	if c, err := load(t, chart.Options{}, chart.Reference{Chart: prefix + "/db:1.10.0"}); err != nil || c.Source.Version != "1.10.0" {
		t.Errorf("a tag in the URL gave %+v, %v", c, err)
	}
	_, err := load(t, chart.Options{}, chart.Reference{Chart: "dbs", Repository: repo.URL + "/charts"})
	wantError(t, err, "no such chart")
}

func TestCredentials(t *testing.T) {
	const password = "hunter22"
	dir := isolate(t)
	// The second server refuses a request that brings the first one's password.
	repo := startRepository(t, password, startRepository(t, "", "").URL+"/charts/")
	oci, prefix, _ := startRegistry(t, password)
	refs := []chart.Reference{{Chart: "db", Repository: repo.URL + "/charts/"}, {Chart: prefix + "/db"}}
	for _, ref := range refs {
		_, err := load(t, chart.Options{Creds: "me:wrong-one"}, ref)
		wantError(t, err, "--creds", "wrong-one")
		_, err = load(t, chart.Options{Creds: "me:" + password}, ref)
		check(t, err)
	}
	c, err := load(t, chart.Options{}, chart.Reference{Chart: "db", Repository: strings.Replace(repo.URL, "//", "//me:"+password+"@", 1) + "/charts"})
	if err != nil || c.Source.Location != repo.URL+"/charts/db" {
		t.Errorf("got %+v, %v", c, err)
	}
	_, err = load(t, chart.Options{}, chart.Reference{Chart: "mine/db"})
	wantError(t, err, `no such repository as "mine"`)

	files{
		"repositories.yaml": fmt.Sprintf("repositories: [{name: mine, url: '%s/charts', username: me, password: %s}]", repo.URL, password),
		"registry.json":     fmt.Sprintf(`{"auths": {%q: {"auth": %q}}}`, oci.Listener.Addr(), base64.StdEncoding.EncodeToString([]byte("me:"+password))),
	}.write(t, dir)
	for _, ref := range append(refs, chart.Reference{Chart: "mine/db"}) {
		_, err := load(t, chart.Options{}, ref)
		check(t, err)
	}
}

func TestMissingDependencies(t *testing.T) {
	isolate(t)
	repo := startRepository(t, "", "")
	oci, prefix, _ := startRegistry(t, "")
	for _, url := range []string{repo.URL + "/charts", prefix} {
		root, options := t.TempDir(), chart.Options{CacheDir: t.TempDir()}
		files{"Chart.yaml": metadata("lib", "0.1.0"), "templates/a.yaml": manifest("ConfigMap", "lib", "version: local")}.write(t, filepath.Join(root, "lib"))
		dependencies := func(version string) string {
			return fmt.Sprintf("dependencies:\n- {name: db, version: %q, repository: %q}\n- {name: lib, version: 0.1.0, repository: 'file://../lib'}\n", version, url)
		}
		ref := chart.Reference{Chart: files{"Chart.yaml": metadata("shop", "1.0.0") + dependencies("^1")}.write(t, filepath.Join(root, "shop"))}
		want := func(version string) {
			t.Helper()
			c, err := load(t, options, ref)
			check(t, err)
			result, err := c.Render(t.Context(), chart.Request{Name: "shop"})
			check(t, err)
			if got := dataOf(result.Instance.Objects); got["db/version"] != version || got["lib/version"] != "local" {
				t.Errorf("got %v, want %s", got, version)
			}
		}
		lock := func(version string) {
			check(t, os.WriteFile(filepath.Join(ref.Chart, "Chart.lock"), []byte(dependencies(version)), 0o600))
		}
		want("v1.10.0")
		lock("1.0.0")
		want("v1.0.0")
		before := repo.requests.Load() + oci.requests.Load()
		want("v1.0.0")
		if entries, _ := os.ReadDir(ref.Chart); len(entries) != 2 || repo.requests.Load()+oci.requests.Load() != before {
			t.Errorf("the chart now holds %v, or the locked dependency was fetched again", entries)
		}
		lock("2.0.0")
		_, err := load(t, options, ref)
		wantError(t, err, "does not match Chart.yaml")
	}
}

func TestLocalCharts(t *testing.T) {
	good := files{"Chart.yaml": metadata("shop", "1.0.0")}
	dir := files{
		"good.tgz": string(good.archive(t)), "text.tgz": "hello",
		"leaves.tgz":          string(good.with(files{"../../x": "a"}).archive(t)),
		"large.tgz":           string(good.with(files{"x": strings.Repeat("\x00", 101<<20)}).archive(t)),
		"library/Chart.yaml":  metadata("a", "1.0.0") + "type: library",
		"cycle/Chart.yaml":    metadata("a", "1.0.0") + "dependencies: [{name: a, repository: 'file://.'}]",
		"lacking/Chart.yaml":  metadata("a", "1.0.0") + "dependencies: [{name: b}]",
		"plain/manifest.yaml": "",
	}.write(t, t.TempDir())
	c, err := load(t, chart.Options{}, chart.Reference{Chart: filepath.Join(dir, "good.tgz"), Digest: digestOf(good.archive(t))})
	if err != nil || c.Source.Chart != "shop" || !chart.IsLocal(c.Source.Location) || chart.IsLocal(filepath.Join(dir, "plain")) {
		t.Errorf("got %+v, %v", c, err)
	}
	for path, want := range map[string]string{
		"text.tgz": "not a chart's archive", "leaves.tgz": "parent directory", "large.tgz": "larger than the maximum", "missing.tgz": "no such file",
		"library": "library chart", "cycle": "form a cycle", "lacking": `dependency "b"`, "plain": "no Chart.yaml",
	} {
		_, err := load(t, chart.Options{}, chart.Reference{Chart: filepath.Join(dir, path)})
		wantError(t, err, want)
	}
}
