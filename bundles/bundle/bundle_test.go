package bundle

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"berth.dev/berth/object"
)

const (
	header   = "bundle: {apiVersion: \"v1alpha1\", name: \"store\"}\n"
	declared = "runtime: {apiVersion: \"v1alpha1\", name: \"fleet\"}\n"
)

// workspace moves to a new directory with the given files and a module, ./note.
func workspace(t *testing.T, files map[string]string) {
	t.Helper()
	t.Chdir(t.TempDir())
	files["note/cue.mod/module.cue"] = `module: "example.com/note"`
	files["note/values.cue"] = "package main\nvalues: {}"
	files["note/timoni.cue"] = `package main
values: close({text: *"" | string & !~" ", count: *1 | int & <100, on: *false | bool})
timoni: apiVersion: "v1alpha1"
timoni: instance: {name: string @tag(name), namespace: string @tag(namespace)}
timoni: apply: all: [{apiVersion: "v1", kind: "ConfigMap", metadata: timoni.instance, data: all: "\(values.text) \(values.count) \(values.on)"}]`
	for name, text := range files {
		if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o750), os.WriteFile(name, []byte(text), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
}

func note(name, more string) string {
	return fmt.Sprintf("bundle: instances: %s: {module: url: \"file://note\", namespace: \"town\", %s}\n", name, more)
}

func buildFirst(t *testing.T, options Options, read Reader) ([]object.Instance, error) {
	t.Helper()
	loaded, err := Load(t.Context(), options)
	if err != nil {
		return nil, err
	}
	return loaded.Build(t.Context(), loaded.Clusters()[0], read, "")
}

func expect(t *testing.T, options Options, read Reader, want ...string) []object.Instance {
	t.Helper()
	instances, err := buildFirst(t, options, read)
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, instance := range instances {
		data, _, _ := unstructured.NestedString(instance.Objects[0].Object, "data", "all")
		got = append(got, fmt.Sprintf("%s/%s %v %s", instance.Bundle, instance.Name, instance.DependsOn, data))
	}
	if !slices.Equal(got, want) {
		t.Errorf("\n got %q\nwant %q", got, want)
	}
	return instances
}

func TestFilesAreUnifiedInOrder(t *testing.T) {
	workspace(t, map[string]string{
		"z.cue":      header + "_text: string\n" + note("web", "values: text: _text") + note("db", ""),
		"sub/a.YAML": "\ufeffbundle:\r\n  instances:\r\n    cache:\r\n      namespace: town\r\n      module: {url: 'file://../note'}\r\n",
		"b.json":     `{"bundle": {"instances": {"db": {"values": {"count": 2}}}}}`,
	})
	options := Options{Files: []string{"z.cue", "sub/a.YAML", "b.json", "-"}, Stdin: strings.NewReader(`_text: "hello"`)}
	// A file keeps its own order; between files CUE goes by the alphabet.
	expect(t, options, nil, "store/cache []  1 false", "store/web [cache] hello 1 false", "store/db [web]  2 false")
}

func TestDeclaredOrderAndOtherSources(t *testing.T) {
	const configMap = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {all: %s}}"
	workspace(t, map[string]string{
		"d/b.cue": header + `bundle: instances: {
	plain: {namespace: "town", manifests: ["plain.yaml"], dependsOn: ["layered"]}
	layered: {namespace: "town", kustomization: "k"}
	alone: {namespace: "town", module: url: "file://../note"}
}`,
		"d/plain.yaml":           fmt.Sprintf(configMap, "plain"),
		"d/k/kustomization.yaml": "resources: [a.yaml]",
		"d/k/a.yaml":             fmt.Sprintf(configMap, "layered"),
	})
	expect(t, Options{Files: []string{"d/b.cue"}}, nil, "store/plain [layered] plain", "store/layered [] layered", "store/alone []  1 false")
}

func TestImportsComeFromTheWorkdir(t *testing.T) {
	workspace(t, map[string]string{
		"lib/cue.mod/module.cue": "module: \"example.com/lib\"\nlanguage: version: \"v0.12.0\"",
		"lib/words/words.cue":    "package words\ngreeting: \"HI\"",
		"b.cue":                  "import (\"strings\", \"example.com/lib/words\")\n" + header + note("a", "values: text: strings.ToLower(words.greeting)"),
	})
	expect(t, Options{Files: []string{"b.cue"}, Workdir: "lib"}, nil, "store/a [] hi 1 false")
}

func TestValidationErrors(t *testing.T) {
	for _, test := range []struct{ text, want string }{
		{note("a", "values: cuont: 1") + note("b", "") + note("c", "values: {\ncount: 100}"),
			"b.cue:2: instance a: values.cuont: unknown field; did you mean \"count\"?\n" +
				"b.cue:5: instance c: values.count: the int given does not satisfy <100 (note/timoni.cue:2)"},
		{note("web", "") + note("b", `dependsOn: ["wbe"]`), `b.cue:3: bundle.instances.b.dependsOn[0]: names no instance of this bundle; did you mean "web"?`},
		{note("a", `dependsOn: ["b"]`) + note("b", `dependsOn: ["a"]`), "b.cue:2: bundle.instances.a.dependsOn: a cycle: a -> b -> a; remove one of these dependencies"},
		{note("a", "value: {}"), `b.cue:2: bundle.instances.a.value: unknown field; did you mean "values"?`},
		{note("a", `manifests: ["a.yaml"]`), "b.cue:2: bundle.instances.a: give exactly one of module, chart, manifests and kustomization"},
		{note("A", ""), "b.cue:2: bundle.instances.A: the name " + nameRule},
		{`bundle: instances: a: module: url: "file://note"`, "b.cue:2: bundle.instances.a: the field namespace is missing; add it"},
		{`bundle: instances: a: {namespace: "n", module: url: "note"}`, "b.cue:2: bundle.instances.a.module.url: must start with oci:// or file://"},
		{note("a", `module: digest: "sha256:0"`), "b.cue:2: instance a: file://note is a local module and has no digest; remove the digest, or use an oci:// URL"},
		{"_t: string @timoni(runtime:string:NUMBR)\n" + note("a", `values: text: "a\(_t)"`),
			`b.cue:2: the runtime value NUMBR is not set (did you mean "NUMBER"?)`},
		{note("a", "values: count: int @timoni(runtime:number:NUMBER)"), "b.cue:2: the runtime value NUMBER is not a number; set it to one, or ask for a string"},
	} {
		workspace(t, map[string]string{"b.cue": header + test.text})
		if _, err := buildFirst(t, Options{Files: []string{"b.cue"}, Env: map[string]string{"NUMBER": "1}, x: {"}}, nil); fmt.Sprint(err) != test.want {
			t.Errorf("\n got %v\nwant %s", err, test.want)
		}
	}
}

// secretReader serves the Secret town/db, and counts its calls.
func secretReader(calls *atomic.Int32, password string) Reader {
	return func(_ context.Context, query Query) (*unstructured.Unstructured, error) {
		calls.Add(1)
		if query != (Query{"v1", "Secret", "town", "db"}) {
			return nil, apierrors.NewNotFound(schema.GroupResource{}, query.Name)
		}
		return &unstructured.Unstructured{Object: map[string]any{
			"immutable": true, "data": map[string]any{"password": base64.StdEncoding.EncodeToString([]byte(password))},
		}}, nil
	}
}

func withRuntime(t *testing.T, expression string) Options {
	t.Helper()
	workspace(t, map[string]string{
		"r.cue": declared + `runtime: clusters: {west: {group: "prod", kubeContext: "w"}, east: {group: "test", kubeContext: "e"}}
runtime: values: [
	{query: "k8s:v1:Secret:town:db", for: WORD: "` + expression + `"},
	{query: "k8s:v1:Secret:town:db", for: ON: "obj.immutable"},
	{query: "k8s:v1:Namespace:gone", for: COUNT: "obj.count", optional: true},
]`,
		"b.cue": header + "_word: string @timoni(runtime:string:WORD)\n_at: string @timoni(runtime:string:TIMONI_CLUSTER_GROUP)\n" +
			note("a", `values: {text: "\(_at):\(_word)", count: 5 @timoni(runtime:number:COUNT), on: bool @timoni(runtime:bool:ON)}`),
	})
	return Options{Files: []string{"b.cue"}, RuntimeFiles: []string{"r.cue"}, Env: map[string]string{"WORD": "weaker", "COUNT": "-7"}}
}

func TestRuntimeValues(t *testing.T) {
	var calls atomic.Int32
	options := withRuntime(t, "obj.data.password")
	instances := expect(t, options, secretReader(&calls, `m4rker"\(x)`), `store/a [] prod:m4rker"\(x) -7 true`)
	if calls.Load() != 2 || !slices.Contains(instances[0].Secrets, `m4rker"\(x)`) {
		t.Errorf("%d reads, and the secrets %q", calls.Load(), instances[0].Secrets)
	}
	options.Env, options.Group = nil, "TEST"
	expect(t, options, secretReader(&calls, "a"), "store/a [] test:a 5 true")

	options.Cluster = "west"
	if _, err := Load(t.Context(), options); !strings.Contains(fmt.Sprint(err), "choose among west in group prod, east in group test") {
		t.Errorf("err = %v", err)
	}
}

func TestSecretsStayOutOfErrorsAndVet(t *testing.T) {
	const password = "m4rker word"
	read := secretReader(new(atomic.Int32), password)
	for expression, want := range map[string]string{
		"obj.data.password":       `b.cue:4: instance a: values.text: the string given does not satisfy !~" " (note/timoni.cue:2)`,
		"obj.data.passwd":         "r.cue:4: WORD from Secret/town/db: undefined field: passwd; check the expression against the object",
		"obj.data.password & int": "r.cue:4: WORD from Secret/town/db: the expression cannot be evaluated; check it against the object",
		"obj.data":                "r.cue:4: WORD from Secret/town/db: the expression gives a struct; select a string, a number or a bool in it",
	} {
		if _, err := buildFirst(t, withRuntime(t, expression), read); fmt.Sprint(err) != want {
			t.Errorf("\n got %v\nwant %s", err, want)
		}
	}
	loaded, err := Load(t.Context(), withRuntime(t, "obj.data.password"))
	if err != nil {
		t.Fatal(err)
	}
	summary, err := loaded.Vet(t.Context(), loaded.Clusters()[0], read)
	if printed := strings.Join(strings.Fields(summary.Value), " "); err != nil || !strings.Contains(printed, `text: "***" count: -7`) {
		t.Errorf("%v\n%s", err, summary.Value)
	}
}

func TestName(t *testing.T) {
	for text, want := range map[string]string{
		header + note("a", "values: text: string @timoni(runtime:string:UNSET)"): "store",
		`bundle: name: string @timoni(runtime:string:NAME)`:                      "seven",
		`bundle: name: "default" @timoni(runtime:string:WORD)`:                   "",
	} {
		options := withRuntime(t, "obj.data.password")
		options.Files, options.Stdin, options.Env = []string{"-"}, strings.NewReader(text), map[string]string{"NAME": "seven"}
		loaded, err := Load(t.Context(), options)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := loaded.Outline(t.Context()); got.Name != want || (err != nil) != (want == "") {
			t.Errorf("%s: got %q, %v", text, got.Name, err)
		}
	}
}

func TestOutlineNeedsNoRuntimeValues(t *testing.T) {
	loaded, err := Load(t.Context(), Options{Files: []string{"-"}, Stdin: strings.NewReader(header + `bundle: instances: {
	app: {namespace: "web", dependsOn: ["db"], values: claim: string @timoni(runtime:string:CLAIM)}
	db: namespace: string @timoni(runtime:string:UNSET)
}`)})
	if err != nil {
		t.Fatal(err)
	}
	outline, err := loaded.Outline(t.Context())
	var got []string
	for _, instance := range outline.Instances {
		got = append(got, fmt.Sprintf("%s/%s %v", instance.Namespace, instance.Name, instance.DependsOn))
	}
	if want := "web/app [db], /db []"; strings.Join(got, ", ") != want || err != nil {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}
