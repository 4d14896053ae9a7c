package chart_test

import (
	"context"
	"errors"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"berth.dev/berth/bundles/chart"
)

func TestRenderWithoutACluster(t *testing.T) {
	hook := func(name, event string) string {
		return "---\n{apiVersion: v1, kind: Pod, metadata: {name: " + name + ", annotations: {helm.sh/hook: '" + event + "'}}}\n"
	}
	c := files{
		"Chart.yaml":  metadata("shop", "1.0.0") + "dependencies:\n- {name: db, version: 1.x, alias: one}\n- {name: db, version: 1.x, alias: two, condition: two.enabled}\n",
		"crds/a.yaml": crd("A"), "templates/NOTES.txt": "Hello {{ .Release.Name }} {",
		"templates/hooks.yaml": hook("pre", "pre-install, post-upgrade") + hook("test", "test") + hook("skipped", "crd-install"),
		"templates/a.yaml": "# nothing\n" + manifest("ConfigMap", "a", "twice: first", "twice: second",
			`facts: {{ .Capabilities.KubeVersion }} {{ .Capabilities.APIVersions.Has "x/v1" }} {{ .Capabilities.APIVersions.Has "apps/v1" }} {{ lookup "v1" "Secret" "" "" | len }}`, "end: |+", "  text"),
		"charts/db/Chart.yaml": metadata("db", "1.2.0"), "charts/db/templates/NOTES.txt": "not shown",
		"charts/db/templates/a.yaml": manifest("ConfigMap", "{{ .Chart.Name }}"),
	}.load(t)
	for _, two := range []string{"false", "true"} {
		result, err := c.Render(t.Context(), chart.Request{
			Name: "web", Values: set(t, "two.enabled="+two), Offline: chart.Capabilities{KubeVersion: "1.30.2", APIVersions: []string{"x/v1"}},
		})
		check(t, err)
		var got []string
		for _, obj := range result.Instance.Objects {
			file, _ := filepath.Rel(c.Source.Location, obj.Origin.File)
			got = append(got, obj.GetName()+" "+file)
		}
		want := []string{"A crds/a.yaml", "one charts/one/templates/a.yaml"}
		if two == "true" {
			want = append(want, "two charts/two/templates/a.yaml")
		}
		want = append(want, "a templates/a.yaml", "pre templates/hooks.yaml", "test templates/hooks.yaml")
		data := dataOf(result.Instance.Objects)
		want, got = append(want, "Hello web {", "second", "v1.30.2 true true 0", "text\n\n"), append(got, result.Instance.Notes, data["a/twice"], data["a/facts"], data["a/end"])
		if diff := cmp.Diff(want, got); diff != "" || result.Instance.ChartState != nil {
			t.Error(diff)
		}
	}
}

func TestRenderErrors(t *testing.T) {
	const secret = "s3cr3t-Pa55"
	schema := func(text string) files { return files{"values.schema.json": text} }
	template := func(text string) files { return files{"templates/a.yaml": "# first\n" + text} }
	for want, f := range map[string]files{
		`templates/a.yaml:2: function "nope" not defined`:     template("{{ nope }}"),
		"templates/a.yaml:2: give a name":                     template(`{{ required "give a name" .Values.name }}`),
		"templates/a.yaml:2: bad ***":                         template(`{{ fail (print "bad " .Values.auth.password) }}`),
		"templates/a.yaml:2: drew ***":                        template(`{{ fail (print "drew " (randAlphaNum 20)) }}`),
		"templates/a.yaml:2: at <.Values.a.b>: nil pointer":   template("{{ .Values.a.b }}"),
		"templates/_h.tpl:3: at <.Values.a.b>: nil pointer":   template(`{{ include "h" . }}`).with(files{"templates/_h.tpl": "\n{{ define \"h\" }}\n{{ .Values.a.b }}{{ end }}"}),
		"the value is not a valid template":                   template(`{{ tpl (print "{{ " (trunc 6 .Values.auth.password) " }}") . }}`),
		"templates/a.yaml: the rendered document is not YAML": template("a: *{{ trunc 6 .Values.auth.password }}"),
		"templates/a.yaml: the document has no kind":          template("a: {{ .Values.auth.password }}"),
		"prod.yaml:3: auth.password: does not match pattern":  schema(`{"properties": {"auth": {"properties": {"password": {"pattern": "^x"}}}}}`),
		"prod.yaml:3: auth.password: is not valid email;":     schema(`{"$schema": "http://json-schema.org/draft-07/schema#", "properties": {"auth": {"properties": {"password": {"format": "email"}}}}}`),
		"prod.yaml:2: auth: missing property 'user'":          schema(`{"properties": {"auth": {"required": ["user"]}}}`),
		"prod.yaml:3: auth: additional properties 'password'": schema(`{"properties": {"auth": {"additionalProperties": false}}}`),
		"--set: db.size: minimum: want 5":                     {"charts/db/Chart.yaml": metadata("db", "1.0.0"), "charts/db/values.schema.json": `{"properties": {"size": {"minimum": 5}}}`},
		"values.yaml:2: b: got number, want string":           schema(`{"properties": {"b": {"type": "string"}}}`).with(files{"values.yaml": "a: 1\nb: 2"}),
		`Chart.yaml: the chart needs Kubernetes "<1.10"`:      {"Chart.yaml": metadata("shop", "1.0.0") + "kubeVersion: <1.10"},
	} {
		t.Run(want, func(t *testing.T) {
			values, err := chart.ReadValues(chart.ValueSources{
				Files: []chart.File{{Name: "prod.yaml", Data: []byte("# production\nauth:\n  password: " + secret)}}, Set: []string{"db.size=1"},
			})
			check(t, err)
			c := f.load(t)
			_, err = c.Render(t.Context(), chart.Request{Name: "shop", Values: values})
			wantError(t, err, want, secret[:6])
		})
	}
}

func TestRenderEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := random.load(t).Render(ctx, chart.Request{Name: "shop"}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestADamagedStateIsRefused(t *testing.T) {
	for _, state := range []string{"{", `{"version": 1, "draws": [{"func": "genCA", "parts": ["a"]}]}`} {
		s := &site{t: t, previous: &chart.Previous{State: []byte(state)}}
		request := s.request()
		_, err := certificates.load(t).Render(t.Context(), request)
		wantError(t, err, "--regenerate")
		request.Regenerate = true
		wantPair(t, s.render(certificates, request).data, "a.example")
	}
}

func TestValuesMergeAsInHelm(t *testing.T) {
	dir := files{"key": "from file"}.write(t, t.TempDir())
	values, err := chart.ReadValues(chart.ValueSources{
		Reuse:   &chart.Previous{Values: `{"old": 1, "m": {"a": 0, "z": 0}}`},
		Files:   []chart.File{{Name: "a", Data: []byte("m: {a: 1, b: 1}\nl: [1, 2]\ngone: null\nyes1: yes\nf: 1000000")}, {Name: "b", Data: []byte("{}")}},
		SetJSON: []string{`{"m": {"b": 2, "c": 2}}`, `m.d=[2]`}, Set: []string{"m.c=3,l[1]=3,s=3,i=1000000"},
		SetString: []string{"s=4"}, SetFile: []string{"key=" + filepath.Join(dir, "key")},
	})
	check(t, err)
	f := files{"values.yaml": "gone: 1\nkept: 1", "templates/a.yaml": manifest("ConfigMap", "c", `all: {{ omit .Values "i" "f" | toJson | quote }}`, `numbers: {{ .Values.i }} {{ .Values.f }}`)}
	s := &site{t: t}
	request := s.request()
	request.Values = values
	want := map[string]string{
		"c/all": `{"kept":1,"key":"from file","l":[1,3],"m":{"a":1,"b":2,"c":3,"d":[2],"z":0},"old":1,"s":"4","yes1":true}`, "c/numbers": "1000000 1e+06",
	}
	if diff := cmp.Diff(want, s.render(f, request).data); diff != "" {
		t.Error(diff)
	}
	request = s.request()
	request.Values, err = chart.ReadValues(chart.ValueSources{Reuse: s.previous})
	check(t, err)
	if again := s.render(f, request); !again.Repeated {
		t.Errorf("reused values gave %v", again.data)
	}
}

func TestUnusableValues(t *testing.T) {
	file := func(text string) chart.ValueSources {
		return chart.ValueSources{Files: []chart.File{{Name: "v.yaml", Data: []byte(text)}}}
	}
	for want, sources := range map[string]chart.ValueSources{
		"v.yaml:2: a.b is encrypted with sops": file("a:\n  b: ENC[AES256_GCM,data:hunter22]\nsops: {mac: 'ENC[AES256_GCM,data:x]'}"),
		"v.yaml:2: a[0] is the mask":           file("a:\n- '***'"),
		"--set: a is the mask":                 {Set: []string{"a=***"}},
		"v.yaml: the file is empty":            file("\n"),
		"v.yaml: the file holds an error":      file("Error: failed to decrypt"),
		"v.yaml: values must be a map":         file("hunter22"),
		"v.yaml:2: ":                           file("a: 1\nb: *hunter22"),
		"v.yaml: larger than the limit":        file(strings.Repeat("#", 17<<20)),
		"--set: use 2 of the flag":             {Set: []string{"a=1", "password=x,hunter22"}},
		"--set-json: use 1 of the flag":        {SetJSON: []string{`{"a": hunter22}`}},
		"missing: no such file":                {SetFile: []string{"a=missing"}},
	} {
		t.Run(want, func(t *testing.T) {
			_, err := chart.ReadValues(sources)
			wantError(t, err, want, "hunter22")
		})
	}
}
