package manifest_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"pgregory.net/rapid"
	kubectlyaml "sigs.k8s.io/yaml"

	"berth.dev/berth/bundles/manifest"
	"berth.dev/berth/object"
)

const (
	marker = "hunter2marker"
	head   = "apiVersion: v1\nkind: Secret\nmetadata: {name: db}\n"
	first  = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\n"
	second = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: b\ndata:\n  text: |\n    é😀\n    ---\n"
	both   = first + "---\n" + second

	firstJSON  = `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}}`
	secondJSON = "{\n\t\"apiVersion\": \"v1\", \"kind\": \"ConfigMap\",\n\t\"metadata\": {\"name\": \"b\"},\n" +
		"\t\"data\": {\"text\": \"\\u00e9\\ud83d\\ude00\\n---\\n\"}\n}"
)

func parse(t *testing.T, text string) []object.Object {
	t.Helper()
	objs, err := manifest.Parse("f", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return objs
}

func contents(objs []object.Object) []map[string]any {
	var all []map[string]any
	for _, obj := range objs {
		all = append(all, obj.Object)
	}
	return all
}

func utf16(order unicode.Endianness, text string) string {
	encoded, _ := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(text)
	return encoded
}

func TestEveryWayOfSavingGivesTheSameObjects(t *testing.T) {
	want := contents(parse(t, both))
	if len(want) != 2 {
		t.Fatalf("got %d objects", len(want))
	}
	crlf := strings.ReplaceAll(both, "\n", "\r\n")
	for name, text := range map[string]string{
		"BOM":              "\ufeff" + both,
		"UTF-16 LE":        utf16(unicode.LittleEndian, crlf),
		"UTF-16 BE":        utf16(unicode.BigEndian, both),
		"CRLF":             crlf,
		"CR":               strings.ReplaceAll("--- # c\n"+both, "\n", "\r"),
		"no final newline": strings.TrimSuffix(both, "\n"),
		"joined by cat":    "\ufeff" + first + "---\n\ufeff" + second + "\ufeff---\n",
		"Helm":             "---\n# Source: a\n" + first + "--- # note\n---\n# Source: none\n\n---\nnull\n---\t\n" + second + "...\n",
		"JSON stream":      firstJSON + secondJSON,
		"JSON with ---":    firstJSON + " # a\n--- " + secondJSON,
		"flow":             "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}\n---\n" + second,
		"List":             `{"apiVersion": "v1", "kind": "List", "items": [` + firstJSON + "," + secondJSON + "]}",
		"typed List":       "apiVersion: v1\nkind: ConfigMapList\nitems:\n- metadata: {name: a}\n---\n" + second,
		"anchors": "apiVersion: v1\nkind: List\nitems:\n- &a\n  " + strings.ReplaceAll(first, "\n", "\n  ") +
			"\n- metadata: {name: b}\n  <<: [*a, {kind: Other}]\n  data: {text: \"é😀\\n---\\n\"}\n",
	} {
		t.Run(name, func(t *testing.T) {
			if diff := cmp.Diff(want, contents(parse(t, text))); diff != "" {
				t.Error(diff)
			}
		})
	}
}

// asKubectl decodes text by the two steps that kubectl takes.
func asKubectl(text string) (fields map[string]any, err error) {
	data, err := kubectlyaml.YAMLToJSON([]byte(text))
	if err != nil {
		return nil, err
	}
	return fields, utiljson.Unmarshal(data, &fields)
}

func TestScalarsAreReadAsKubectlReadsThem(t *testing.T) {
	known := strings.Fields(`0644 0o17 0x1F 0b11 089 1_000 9007199254740993 18446744073709551615 1e3 1.0 1.10 -0.0 .5 1e400
		on Off y N yes "yes" 'no' true ~ null 2001-01-01 2001-12-14T21:59:43Z 12:30 << = +1 1e21 .inf`)
	known = append(known, "!!str on", "!!bool yes", "!!float 1", "!!binary aGk=", "!vault text", `!!int "3"`)
	check := func(fail func(string, ...any), text string) {
		want, wantErr := asKubectl(text)
		objs, err := manifest.Parse("f", []byte(text))
		if (err != nil) != (wantErr != nil) {
			fail("%s: got error %v, kubectl %v", text, err, wantErr)
		} else if err == nil && !cmp.Equal(want, objs[0].Object) {
			fail("%s: %s", text, cmp.Diff(want, objs[0].Object))
		}
	}
	for _, scalar := range known {
		check(t.Errorf, head+"value: "+scalar+"\n")
	}
	for key := range strings.FieldsSeq(`80 0644 on "on" 1.5 true 2001-01-01 null`) {
		check(t.Errorf, head+"data: {"+key+": a}\n")
	}
	rapid.Check(t, func(t *rapid.T) {
		check(t.Fatalf, head+"value: "+rapid.StringMatching(`[-+]?[0-9.][0-9_.exob]{0,20}`).Draw(t, "scalar")+"\n")
	})
}

func TestLines(t *testing.T) {
	for name, c := range map[string]struct {
		text, path   string
		object, line int
	}{
		"field":      {both, "data text", 6, 11},
		"missing":    {both, "metadata labels a", 6, 8},
		"CRLF":       {strings.ReplaceAll(both, "\n", "\r\n"), "metadata name", 6, 9},
		"JSON":       {firstJSON + "\n\n" + secondJSON, "data text", 3, 6},
		"List":       {"kind: List\napiVersion: v1\nitems:\n- " + firstJSON + "\n- kind: A\n  apiVersion: v1\n  metadata: {name: b}\n", "metadata", 5, 7},
		"JSON List":  {`{"kind": "List", "apiVersion": "v1", "items": [` + firstJSON + ",\n" + secondJSON + "]}", "metadata", 2, 4},
		"merged key": {first + "---\n" + head + "a: &a\n  b: [1,\n    2]\nc: {<<: *a}\n", "c b 1", 6, 11},
	} {
		obj := parse(t, c.text)[1]
		if line := obj.LineOf(strings.Fields(c.path)...); obj.Origin.Line != c.object || line != c.line {
			t.Errorf("%s: object at %d and field at %d, want %d and %d", name, obj.Origin.Line, line, c.object, c.line)
		}
	}
}

func TestNamelessObjectsAndNamedLists(t *testing.T) {
	objs := parse(t, "apiVersion: batch/v1\nkind: Job\nmetadata: {generateName: a-}\n---\napiVersion: kapp.k14s.io/v1alpha1\nkind: Config\n"+
		"---\napiVersion: example.com/v1\nkind: AllowList\nmetadata: {name: a}\nitems: [a]\n---\napiVersion: v1\nkind: List\nitems:\n")
	if len(objs) != 3 {
		t.Errorf("got %d objects, want 3", len(objs))
	}
}

func aliasBomb() string {
	lines := []string{head, "a0: &a0 [x]\n"}
	for i := range 12 {
		lines = append(lines, fmt.Sprintf("a%d: &a%d [%s]\n", i+1, i+1, strings.Repeat(fmt.Sprintf("*a%d,", i), 9)))
	}
	return strings.Join(lines, "")
}

func TestErrorsNameLineAndCauseButNoValue(t *testing.T) {
	for _, c := range []struct{ text, want string }{
		{first + "---\napiVersion: v1\nKind: Secret\n", `f:6: the document has no kind (is "Kind" a misspelling?)`},
		{"kind: Secret\n", "f:1: the document has no apiVersion"},
		{"apiVersion: v1\nkind: Secret\nmetadata: {Name: a}\n", `f:3: the object of kind "Secret" has no metadata.name (is "Name"`},
		{"apiVersion: v1\nkind: Secret\nmetadata:\n  name: a\n  namespace: 12\n", "f:5: metadata.namespace must be text"},
		{"apiVersion: v1\nkind: List\nitem: []\n", "needs a list under items"},
		{"apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\n", "must be built by kustomize"},
		{first + second, `f:5: key "apiVersion" is repeated (first at line 1); remove one, or put a "---"`},
		{"{\"a\": 1,\n\"a\": \"" + marker + "\"}", `f:2: key "a" is repeated`},
		{"{\"a\": 1,\n\"b\": \"" + marker + "\"\n\"c\": 2}", "f:3: invalid JSON"},
		{firstJSON + "\n{\"a\":\n", "f:2: invalid JSON"},
		{"```yaml\n" + first, "f:1: invalid YAML: found character that cannot start any token; remove the Markdown"},
		{"a:\u00a0b\nc: d\n", "no-break space"},
		{"// note\n{}", `"//" comments`},
		{marker, "f:1: expected an object"},
		{"- " + firstJSON, "found a list"},
		{head + "data:\n  a: b\n\tc: " + marker + "\n", "f:6: invalid YAML: found a tab character that violates indentation; indent with spaces"},
		{head + "data:\n  a:\n    b: c\n    d: e\n   f: " + marker + "\n", "f:8: invalid YAML: did not find expected key"},
		{head + "data:\n  a: \"" + marker + "\n  b: c\n", "f:5: invalid YAML"},
		{head + "data:\n  a: *" + marker + "\n", "f:5: an alias has no anchor"},
		{head + "data:\n  a: !" + marker + "\n", `f:5: a value that starts with "!"`},
		{head + "data:\n  a: !!int " + marker + "\n", "f:5: the value does not fit its tag"},
		{head + "data:\n  a: {{ .Values.a }}\n", "render it first"},
		{head + "data: {<<: a}\n", "merges maps only"},
		{head + "data:\n  a: caf\xe9\n", "f:5: the text is neither UTF-8"},
		{utf16(unicode.LittleEndian, both)[2:], "f:1: the text is neither UTF-8"},
		{utf16(unicode.LittleEndian, first) + "x", "f:5: the text is neither UTF-8"},
		{aliasBomb(), "aliases expand to more than"},
		{head + "a: &a [*a]\n", "nested deeper"},
		{head + "a: &a {<<: *a}\n", "nested deeper"},
		{head + "a: " + strings.Repeat("[", 20000), "nested deeper"},
		{strings.Repeat(`{"a":`, 300) + "1" + strings.Repeat("}", 300), "nested deeper"},
		{head + "a: [" + strings.Repeat("1,", 400_000) + "]", "limit of 400000 fields"},
		{`{"a": [` + strings.Repeat("1,", 400_000) + "1]}", "limit of 400000 fields"},
		{strings.Repeat(",", 4_000_001), "limit of 4000000 fields"},
		{strings.Repeat("---\n", 200_001), "limit of 200000 documents"},
		{strings.Repeat("a: b\n---\n", 30), "and 10 more errors"},
	} {
		objs, err := manifest.Parse("f", []byte(c.text))
		if objs != nil || err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), marker) {
			t.Errorf("%.80q: got %v, want %q", c.text, err, c.want)
		}
	}
}

// FuzzParse checks that what is accepted can be placed, and survives a round trip.
func FuzzParse(f *testing.F) {
	for _, seed := range []string{both, firstJSON + secondJSON, head + "a: &a {b: [1.5, on]}\nc: {<<: *a}\n", "kind: AList\napiVersion: v1\nitems: [{metadata: {name: a}}]"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		objs, _ := manifest.Parse("f", data)
		for _, obj := range objs {
			if obj.Origin.Line < 1 || obj.LineOf("metadata", "name", "0") < 1 {
				t.Fatal("an object has no line")
			}
			text, err := json.Marshal(obj.DeepCopy().Object)
			if err != nil {
				t.Fatal(err)
			}
			if again := parse(t, string(text)); len(again) != 1 || object.RefOf(again[0].Unstructured) != object.RefOf(obj.Unstructured) {
				t.Fatalf("%s is read back as %v", text, again)
			}
		}
	})
}

func BenchmarkParse(b *testing.B) {
	data := []byte(strings.Repeat(second+"spec:\n  replicas: 2\n  ports:\n  - name: http\n    port: 80\n---\n", 10_000))
	b.SetBytes(int64(len(data)))
	b.ReportAllocs()
	for b.Loop() {
		if _, err := manifest.Parse("f", data); err != nil {
			b.Fatal(err)
		}
	}
}
