package oci

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
)

// The strings are spelt out, because timoni reads them.
func TestArtifactHasTimonisFormat(t *testing.T) {
	t.Setenv("SOURCE_DATE_EPOCH", "86400")
	dir := writeFiles(t, moduleFiles(map[string]string{"images.cue": `values: {
		web: image: {repository: *"web" | string, tag: *"1" | string, digest: *"" | string}
		db: {repository: "db", digest: "sha256:abc"}
	}`}))
	image, err := buildImage(t.Context(), PushRequest{Dir: dir, Version: "1.0.0", Annotations: map[string]string{"team": "web", versionAnnotation: "9"}})
	must(t, err)
	m, err := image.Manifest()
	must(t, err)
	got := []string{string(m.MediaType), string(m.Config.MediaType)}
	for _, layer := range m.Layers {
		got = append(got, string(layer.MediaType)+" "+layer.Annotations["sh.timoni.content.type"])
	}
	if diff := cmp.Diff([]string{
		"application/vnd.oci.image.manifest.v1+json",
		"application/vnd.timoni.config.v1+json",
		"application/vnd.timoni.content.v1.tar+gzip module/vendor",
		"application/vnd.timoni.content.v1.tar+gzip module",
	}, got) + cmp.Diff(map[string]string{
		"org.opencontainers.image.version": "1.0.0",
		"org.opencontainers.image.created": "1970-01-02T00:00:00Z",
		"sh.timoni.images":                 "db@sha256:abc,web:1",
		"team":                             "web",
	}, m.Annotations); diff != "" {
		t.Error(diff)
	}
}

func TestSameFilesHaveTheSameDigest(t *testing.T) {
	r, dir := startRegistry(t), writeFiles(t, moduleFiles(nil))
	must(t, os.Chtimes(dir+"/values.cue", time.Unix(1e9, 0), time.Unix(1e9, 0)))
	pushed, err := New(Options{}).Push(t.Context(), PushRequest{Dir: dir, URL: r.url, Version: "1.0.0"})
	must(t, err)
	_, err = r.pull(t, t.TempDir(), Latest, "")
	wantStatus(t, err, http.StatusNotFound)
	if again := r.push(t, "1.0.0", moduleFiles(nil)); again != pushed.Digest {
		t.Errorf("got %s, then %s", pushed.Digest, again)
	}
}

func TestARefusedVersionLeavesLatest(t *testing.T) {
	r := startRegistry(t)
	first := r.push(t, "1.0.0", moduleFiles(nil))
	r.intercept(func(w http.ResponseWriter, req *http.Request) bool {
		refused := req.Method == http.MethodPut && strings.HasSuffix(req.URL.Path, "/1.0.0")
		if refused {
			w.WriteHeader(http.StatusConflict)
		}
		return refused
	})
	r.push(t, "1.0.0", moduleFiles(nil))
	_, err := New(Options{}).Push(t.Context(), PushRequest{Dir: writeFiles(t, moduleFiles(map[string]string{"new": ""})), URL: r.url, Version: "1.0.0", Latest: true, Overwrite: true})
	wantError(t, err, "409")
	if latest, err := r.pull(t, t.TempDir(), Latest, ""); err != nil || latest.Digest != first {
		t.Errorf("latest is %v, %v", latest, err)
	}
}

func TestGitDetailsLeaveOutCredentials(t *testing.T) {
	t.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	dir := writeFiles(t, moduleFiles(nil))
	script := exec.CommandContext(t.Context(), "sh", "-c", `git init -q && git remote add origin https://ci:token@example.com/shop.git &&
		git -c user.name=test -c user.email=test@example.com commit -q --allow-empty -m first`)
	script.Dir = dir
	must(t, script.Run())
	got, err := annotate(t.Context(), PushRequest{Dir: dir}, nil)
	must(t, err)
	if got[sourceAnnotation] != "https://example.com/shop.git" || len(got[revisionAnnotation]) < 40 || got[createdAnnotation] == "" {
		t.Errorf("got %v", got)
	}
}

func TestIgnoreFile(t *testing.T) {
	const patterns = "*.key\n# notes\n\n!public.key\n/top\nbuild/\n"
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(patterns)
	must(t, err)
	want := []string{"a/build", "a/top", "cue.mod/gen/x.key", "cue.mod/module.cue", "public.key", "timoni.cue", ignoreFile, "values.cue"}
	for _, text := range []string{patterns, "\ufeff" + strings.ReplaceAll(patterns, "\n", "\r\n"), utf16} {
		files := moduleFiles(map[string]string{ignoreFile: text})
		for _, name := range []string{"a/tls.key", "public.key", "top", "a/top", "build/x", "a/build", "cue.mod/gen/x.key", ".git/config", "cue.mod/pkg/.git"} {
			files[name] = ""
		}
		packed, err := pack(writeFiles(t, files), false)
		must(t, err)
		if diff := cmp.Diff(want, packed.paths()); diff != "" {
			t.Errorf("%q:\n%s", text, diff)
		}
	}
}

func TestSymlinks(t *testing.T) {
	dir := writeFiles(t, moduleFiles(map[string]string{ignoreFile: "dangling"}))
	must(t, os.Symlink("nowhere", dir+"/dangling"))
	must(t, os.Symlink(writeFiles(t, map[string]string{"schema.cue": ""}), dir+"/cue.mod/pkg"))
	_, err := pack(dir, false)
	wantError(t, err, `"cue.mod/pkg" is a symbolic link`)
	packed, err := pack(dir, true)
	must(t, err)
	if !slices.Contains(packed.paths(), "cue.mod/pkg/schema.cue") {
		t.Errorf("got %q", packed.paths())
	}
	must(t, os.Symlink("..", dir+"/cue.mod/loop"))
	_, err = pack(dir, true)
	wantError(t, err, `"cue.mod/loop" links to a directory that holds it`)
}

func TestBadPushSendsNothing(t *testing.T) {
	r, good := startRegistry(t), writeFiles(t, moduleFiles(nil))
	huge := writeFiles(t, moduleFiles(map[string]string{"huge": ""}))
	must(t, os.Truncate(huge+"/huge", maxBytes+1))
	for _, c := range []struct{ dir, version, want string }{
		{good, "v1.0.0", "must be like 1.2.3"},
		{good, "1.0", "must be like 1.2.3"},
		{good, "1.0.0+build", "must be like 1.2.3"},
		{good, Latest, "must be like 1.2.3"},
		{t.TempDir(), "1.0.0", "not a module"},
		{filepath.Join(good, "values.cue"), "1.0.0", "not a directory"},
		{writeFiles(t, moduleFiles(map[string]string{ignoreFile: "*.cue"})), "1.0.0", "needs timoni.cue"},
		{writeFiles(t, moduleFiles(map[string]string{imagesFile: "values: {"})), "1.0.0", "images.cue:1"},
		{huge, "1.0.0", "256 MiB"},
	} {
		_, err := New(Options{}).Push(t.Context(), PushRequest{Dir: c.dir, URL: r.url, Version: c.version})
		wantError(t, err, c.want)
	}
	if sent := r.requests.Load(); sent != 0 {
		t.Errorf("sent %d requests", sent)
	}
}

func TestList(t *testing.T) {
	r, digests := startRegistry(t), map[string]string{}
	for _, version := range []string{"1.10.0", "2.0.0-rc.1", "2.0.0", "1.9.0"} {
		digests[version] = r.push(t, version, moduleFiles(nil))
	}
	got, omitted, err := New(Options{}).List(t.Context(), r.url, ListOptions{Limit: 3, WithDigest: true})
	must(t, err)
	if diff := cmp.Diff([]Version{
		{r.url, Latest, digests["2.0.0"]},
		{r.url, "2.0.0", digests["2.0.0"]},
		{r.url, "2.0.0-rc.1", digests["2.0.0-rc.1"]},
		{r.url, "1.10.0", digests["1.10.0"]},
	}, got); diff != "" || omitted != 1 {
		t.Errorf("omitted %d\n%s", omitted, diff)
	}
	if tags, _ := highest([]string{"v1.0.0", "main", "1.0", "sha256-abc.sig", "0.1.0"}, 0); !slices.Equal(tags, []string{"0.1.0"}) {
		t.Errorf("got %q", tags)
	}
}
