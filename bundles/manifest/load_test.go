package manifest_test

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"testing/fstest"

	"berth.dev/berth/bundles/manifest"
)

func named(name string) string { return strings.Replace(first, "name: a", "name: "+name, 1) }

// load returns the names of the objects, or the error's text.
func load(t *testing.T, stdin string, sources ...string) string {
	t.Helper()
	objs, err := manifest.Load(t.Context(), sources, strings.NewReader(stdin))
	if err != nil {
		return "error: " + err.Error()
	}
	var names []string
	for _, obj := range objs {
		names = append(names, obj.GetName())
	}
	return strings.Join(names, " ")
}

func matches(got, want string) bool {
	return got == want || strings.HasPrefix(want, "error: ") && strings.HasPrefix(got, want)
}

func TestDirectory(t *testing.T) {
	type files = map[string]string
	for name, c := range map[string]struct {
		files files
		want  string
	}{
		"recursive, any case": {files{"d/b/c.YML": named("c"), "d/z.json": firstJSON}, "m c a"},
		"other files": {files{
			"d/README.md": "# a", "d/values.yaml": "kind: Deployment", "d/patch.json": `[{"op": "add"}]`, "d/off.yaml": "# off",
			"d/settings.yaml": "a: b", "d/.git/a.yaml": first, "d/._a.yaml": "\x00\x05", "d/.ci.yml": "spec: !reference",
		}, "m"},
		"emptied hidden file":   {files{"d/.b.yaml": ""}, "error: d/.b.yaml: the file is empty"},
		"hidden manifest":       {files{"d/.b.yaml": named("b")}, "b m"},
		"links":                 {files{"o/b.yaml": named("b"), "d/l": "->../o", "d/loop": "->.", "d/n.yaml": "->a.yaml"}, "m b"},
		"broken link":           {files{"d/l": "->gone"}, "error: d/l: the symbolic link is broken"},
		"link saved as text":    {files{"d/l.yaml": "../o/b.yaml"}, "error: d/l.yaml:1: expected an object"},
		"damaged manifest":      {files{"d/b.yaml": "metadata: {name: b}"}, "error: d/b.yaml:1: the document has no kind"},
		"stray document":        {files{"d/b.yaml": first + "---\na: b"}, "error: d/b.yaml:6: the document has no kind"},
		"plain kustomization":   {files{"d/kustomization.yaml": "resources: [a.yaml, s]", "d/s/b.yaml": named("b")}, "m b"},
		"kustomization patches": {files{"d/kustomization.yaml": "namespace: a"}, `error: d/kustomization.yaml: the kustomization sets "namespace"`},
		"kustomization's base":  {files{"d/Kustomization": "resources: [../o]", "o/b.yaml": first}, "error: d/Kustomization: the kustomization lists"},
		"Flux Kustomization": {files{
			"d/kustomization.yaml": "apiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\nmetadata: {name: k}",
		}, "m k"},
		"chart": {files{"d/Chart.yaml": "apiVersion: v2\nname: a"}, "error: d/Chart.yaml: this directory is a Helm chart"},
	} {
		t.Run(name, func(t *testing.T) {
			tree := fstest.MapFS{"d/a.yaml": {Data: []byte(named("m"))}}
			for path, text := range c.files {
				target, isLink := strings.CutPrefix(text, "->")
				if tree[path] = (&fstest.MapFile{Data: []byte(target)}); isLink {
					tree[path].Mode = fs.ModeSymlink
				}
			}
			t.Chdir(t.TempDir())
			if err := os.CopyFS(".", tree); err != nil {
				t.Fatal(err)
			}
			if got := load(t, "", "d"); !matches(got, c.want) {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestSources(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := errors.Join(os.Mkdir("empty", 0o700), os.WriteFile("plain", []byte(named("p")), 0o600),
		os.WriteFile("huge", nil, 0o600), os.Truncate("huge", 65<<20)); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ stdin, sources, want string }{
		{both, "plain -", "p a b"},
		{"# nothing\n", "plain -", "error: stdin: no Kubernetes objects"},
		{"", "empty", "error: empty: no Kubernetes objects"},
		{both, "- -", "error: standard input can be read only once"},
		{"", "gone empty", "error: gone: no such file or directory; check the path and its permissions\nempty: no Kubernetes"},
		{"", "huge", "error: huge: the input is larger than the limit of 64 MiB"},
	} {
		if got := load(t, c.stdin, strings.Fields(c.sources)...); !matches(got, c.want) {
			t.Errorf("%s: got %q, want %q", c.sources, got, c.want)
		}
	}
}

func TestCancelWhileStdinIsSilent(t *testing.T) {
	stdin, writer := io.Pipe()
	t.Cleanup(func() { _ = writer.Close() })
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		_, _ = io.WriteString(writer, first)
		cancel()
	}()
	if _, err := manifest.Load(ctx, []string{"-"}, stdin); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestURLKeepsCredentialsOut(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, _, _ := r.BasicAuth(); user != marker || r.FormValue("token") != marker {
			w.WriteHeader(http.StatusUnauthorized)
		}
		switch r.URL.Path {
		case "/gone":
			w.WriteHeader(http.StatusNotFound)
		case "/cut":
			w.Header().Set("Content-Length", "1000")
		case "/page":
			_, _ = io.WriteString(w, "<html>")
		case "/bad":
			_, _ = io.WriteString(w, "a: b\n---\n")
		case "/drop":
			panic(http.ErrAbortHandler)
		}
		_, _ = io.WriteString(w, first)
	}))
	defer server.Close()
	for path, want := range map[string]string{
		"/ok":   "a",
		"/gone": "error: " + server.URL + "/gone: the server answered 404",
		"/cut":  "error: " + server.URL + "/cut: reading stopped before the end",
		"/page": "error: " + server.URL + "/page: the server sent a web page",
		"/bad":  "error: " + server.URL + "/bad:1: the document has no kind",
		"/drop": "error: " + server.URL + "/drop: cannot download",
		"/%zz":  "error: http://...: the URL is malformed",
	} {
		source := strings.Replace(server.URL, "//", "//"+marker+":"+marker+"@", 1) + path + "?token=" + marker
		if got := load(t, "", source); !matches(got, want) || strings.Contains(got, marker) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
