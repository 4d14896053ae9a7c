package module

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"berth.dev/berth/object"
)

func shop(values ...ValuesFile) Request {
	return Request{Name: "corner", Namespace: "town", URL: "testdata/shop", KubeVersion: "v1.33.1-eks", Values: values}
}

func file(name, text string) ValuesFile { return ValuesFile{Name: name, Data: []byte(text)} }

func mustBuild(t *testing.T, request Request) object.Instance {
	t.Helper()
	instance, err := Build(t.Context(), request)
	if err != nil {
		t.Fatal(err)
	}
	return instance
}

func asJSON(t *testing.T, data any) string {
	t.Helper()
	text, err := json.Marshal(data)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// specField returns a field of the shop's Till, as JSON.
func specField(t *testing.T, instance object.Instance, name string) string {
	t.Helper()
	return asJSON(t, instance.Objects[1].Object["spec"].(map[string]any)[name])
}

// writeModule makes a module of the given files and those that every module needs.
func writeModule(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for _, set := range []map[string]string{{"cue.mod/module.cue": `module: "example.com/m", language: version: "v0.12.0"`, "values.cue": "package main\nvalues: {}"}, files} {
		for name, text := range set {
			path := filepath.Join(dir, name)
			if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o750), os.WriteFile(path, []byte(text), 0o600)); err != nil {
				t.Fatal(err)
			}
		}
	}
	return dir
}

const tagged = `
timoni: apiVersion: "v1alpha1"
timoni: instance: {name: string @tag(name), namespace: string @tag(namespace)}
`

func TestBuild(t *testing.T) {
	instance := mustBuild(t, shop())
	if want := (object.Source{Kind: object.Module, Location: "testdata/shop", Module: "example.com/shop", Version: "0.0.0-devel"}); instance.Source != want {
		t.Errorf("source = %+v", instance.Source)
	}
	var got []string
	for _, obj := range instance.Objects {
		got = append(got, fmt.Sprint(obj.Set, " ", object.RefOf(obj.Unstructured), " ", obj.Origin))
	}
	want := []string{
		"0 Secret/town/corner testdata/shop/templates/templates.cue:30",
		"1 Till/town/corner testdata/shop/timoni.cue:22",
	}
	if !slices.Equal(got, want) {
		t.Errorf("objects = %q", got)
	}
	if got := specField(t, instance, "versions"); got != `["0.0.0-devel","1.33.1-eks"]` {
		t.Errorf("versions = %s", got)
	}
	if got := asJSON(t, instance.Objects[0].Object["data"]); got != `{"password":"unset-at-first"}` {
		t.Errorf("bytes became %s", got)
	}
	if got := instance.Objects[1].Object["spec"].(map[string]any)["share"]; got != int64(2) {
		t.Errorf("2.0 became %#v", got)
	}
}

func TestValues(t *testing.T) {
	for _, test := range []struct {
		name        string
		files       []ValuesFile
		set, text   []string
		debug       bool
		field, want string
	}{
		{name: "structs merge by key", files: []ValuesFile{file("a.cue", `values: image: tag: "2"`)}, field: "image", want: `"registry.example/shop:2"`},
		{name: "the later file wins", files: []ValuesFile{file("a.cue", `values: replicas: 2`), file("b.json", `{"values": {"replicas": 3}}`)}, field: "replicas", want: `3`},
		{name: "a shorter list", files: []ValuesFile{file("a.cue", `values: ports: [{number: 8}]`)}, field: "ports", want: `[{"name":"http","number":8}]`},
		{name: "a longer list", files: []ValuesFile{file("a.cue", `values: ports: [{}, {}, {name: "c", number: 3}]`)}, field: "ports", want: `[{"name":"http","number":80},{"name":"admin","number":81},{"name":"c","number":3}]`},
		{name: "an empty list", files: []ValuesFile{file("a.yaml", "values: {ports: []}")}, field: "ports", want: `[]`},
		{name: "another type", files: []ValuesFile{file("a.cue", `values: extra: x: {a: 1}`), file("b.cue", `values: extra: x: null`)}, field: "extra", want: `{"x":null}`},
		{name: "references and imports", files: []ValuesFile{file("-", "import \"strings\"\n_t: \"V\"\nvalues: image: tag: strings.ToLower(_t)")}, field: "image", want: `"registry.example/shop:v"`},
		{name: "all commented out", files: []ValuesFile{file("a.yaml", "values:\n  # replicas: 2\n")}, field: "replicas", want: `1`},
		{name: "set beats files", files: []ValuesFile{file("a.cue", `values: replicas: 2`)}, set: []string{"replicas=4"}, field: "replicas", want: `4`},
		{name: "set an item", set: []string{"ports[1].number=9"}, field: "ports", want: `[{"name":"http","number":80},{"name":"admin","number":9}]`},
		{name: "set types", set: []string{`extra.a=true,extra.b=007,extra.c=1.20,extra.d=-0.5,extra.e={1,x},extra.f\.g=a\,b=c,extra.h=null,extra.i=`}, field: "extra", want: `{"a":true,"b":"007","c":"1.20","d":-0.5,"e":[1,"x"],"f.g":"a,b=c","h":null,"i":""}`},
		{name: "set-string", text: []string{"image.tag=7"}, field: "image", want: `"registry.example/shop:7"`},
		{name: "debug values", debug: true, field: "image", want: `"registry.example/shop:debug"`},
		{name: "debug values under others", debug: true, set: []string{"image.repository=r"}, field: "image", want: `"r:debug"`},
		{name: "order of a map", files: []ValuesFile{file("a.cue", `values: env: {Z: "1", A: "2"}`)}, field: "env", want: `["MODE=live","Z=1","A=2"]`},
	} {
		t.Run(test.name, func(t *testing.T) {
			request := shop(test.files...)
			request.Set, request.SetString, request.Debug = test.set, test.text, test.debug
			if got := specField(t, mustBuild(t, request), test.field); got != test.want {
				t.Errorf("got %s, want %s", got, test.want)
			}
		})
	}
}

func TestValuesAsPeopleSaveThem(t *testing.T) {
	const (
		asYAML = "values:\n  extra:\n    note: |-\n      café\n      open\n"
		asCUE  = "values: extra: note: \"\"\"\n\tcafé\n\topen\n\t\"\"\"\n"
		asJSON = "{\n\t\"values\": {\"extra\": {\"note\": \"café\\nopen\"}}\n}\n"
	)
	variants := []ValuesFile{
		file("marks.yaml", "---\n"+asYAML+"---\n"),
		file("comments.yaml", "# shop\n---\n"+asYAML+"---\n# end\n"),
		file("anchors.yaml", "base: &base\n  note: \"café\\nopen\"\nvalues:\n  extra:\n    <<: *base\n"),
		file("json.yaml", asJSON),
	}
	for name, clean := range map[string]string{"v.yaml": asYAML, "V.YML": asYAML, "v.cue": asCUE, "v.json": asJSON} {
		windows := strings.ReplaceAll(clean, "\n", "\r\n")
		wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows)
		if err != nil {
			t.Fatal(err)
		}
		variants = append(variants, file(name, "\ufeff"+clean), file(name, windows), file(name, wide), file(name, strings.TrimSpace(clean)))
	}
	builder := NewBuilder()
	for _, variant := range variants {
		instance, err := builder.Build(t.Context(), shop(variant))
		if err != nil {
			t.Errorf("%q: %v", variant.Data, err)
		} else if got := specField(t, instance, "extra"); got != `{"note":"café\nopen"}` {
			t.Errorf("%q gave %s", variant.Data, got)
		}
	}
}

func TestInstancesOfOneBuilderStayApart(t *testing.T) {
	builder := NewBuilder()
	var building sync.WaitGroup
	for i := 1; i <= 16; i++ {
		building.Go(func() {
			request := shop()
			request.Name, request.Set = fmt.Sprint("shop", i), []string{fmt.Sprint("replicas=", i)}
			instance, err := builder.Build(t.Context(), request)
			if err != nil {
				t.Error(err)
			} else if name, replicas := instance.Objects[1].GetName(), specField(t, instance, "replicas"); name != request.Name || replicas != fmt.Sprint(i) {
				t.Errorf("%s has the name %s and %s replicas", request.Name, name, replicas)
			}
		})
	}
	building.Wait()
	if len(builder.programs) != 1 {
		t.Errorf("compiled %d programs", len(builder.programs))
	}
}

func TestPackageInADirectory(t *testing.T) {
	dir := writeModule(t, map[string]string{
		"edge/values.cue": "package edge\nvalues: name: \"a\"",
		"edge/timoni.cue": "package edge\nvalues: _" + tagged + `timoni: apply: all: [{apiVersion: "v1", kind: "ConfigMap", metadata: name: values.name}]`,
	})
	instance := mustBuild(t, Request{Name: "a", Namespace: "b", URL: "file://" + dir, Package: "edge", Set: []string{"name=c"}})
	if got := instance.Objects[0].GetName(); got != "c" {
		t.Errorf("name = %s", got)
	}
}

func TestCancelledBuild(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Build(ctx, shop()); !errors.Is(err, context.Canceled) {
		t.Errorf("err = %v", err)
	}
}
