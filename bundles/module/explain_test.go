package module

import (
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"berth.dev/berth/object"
)

func TestWrongValues(t *testing.T) {
	const schemaFile = "testdata/shop/templates/templates.cue"
	for _, test := range []struct {
		file ValuesFile
		set  string
		want string
	}{
		{file: file("v.yaml", "values:\n  share: 1\n  replicas: 0\n"), want: "v.yaml:3: values.replicas: the int given does not satisfy >0 (" + schemaFile + ":11)"},
		{file: file("v.cue", "\nvalues: policy: \"Nevr\""), want: `v.cue:2: values.policy: the string given does not satisfy "Always" | "Never" (` + schemaFile + `:13); did you mean "Never"?`},
		{file: file("v.json", "{\"values\": {\n\"image\": {\"tag\": 2}}}"), want: "v.json:2: values.image.tag: the int given does not satisfy string (" + schemaFile + ":16); put it in quotes"},
		{file: file("v.yaml", "values:\n  replics: 2\n"), want: `v.yaml:2: values.replics: unknown field; did you mean "replicas"?`},
		{file: file("v.yaml", "values:\n  probe:\n    path: /\n    secnds: 2\n"), want: `v.yaml:4: values.probe.secnds: unknown field; did you mean "seconds"?`},
		{file: file("v.yaml", "values:\n  ports:\n  - name: a\n  - numbr: 2\n"), want: `v.yaml:4: values.ports[1].numbr: unknown field; did you mean "number"?`},
		{file: file("v.yaml", "values:\n  probe:\n    seconds: 2\n"), want: "v.yaml:2: values.probe.path: a value is required (" + schemaFile + ":19)"},
		{file: file("v.yaml", "values:\n  extra:\n    limit: high\n"), want: "v.yaml:3: values.extra.limit does not fit timoni.instance.app.spec.extra.limit: conflicting values int and *** (mismatched types int and string) (" + schemaFile + ":48)"},
		{file: file("v.yaml", "replicas: 2\n"), want: `v.yaml: no top-level field "values"; put the values under it, in YAML and JSON too`},
		{file: file("v.yaml", "values:\nreplicas: 2\n"), want: "v.yaml:1: values: want a struct, got null; indent the values under it"},
		{file: file("v.yaml", "values: {}\n---\nvalues: {}\n"), want: "v.yaml: want one YAML mapping, not a list or several documents; give each document a file of its own"},
		{file: file("v.yaml", "values:\n\treplicas: 2\n"), want: "v.yaml:2: invalid YAML: found character that cannot start any token; indent with spaces, not tabs or no-break spaces"},
		{file: file("v.cue", "values: {\nreplicas: many\n}"), want: `v.cue:2: values.replicas: reference "many" not found`},
		{file: file("v.toml", "a = 1"), want: `v.toml: the extension ".toml" is not a known format; name the file .cue, .yaml, .yml or .json`},
		{set: "image.tag=2", want: "--set image.tag: values.image.tag: the int given does not satisfy string (" + schemaFile + ":16); use --set-string"},
		{set: "ports[3].name=a", want: "--set ports[3].name: index 3 leaves a gap; the next item of the list is 2"},
		{set: "password=one,two", want: `--set: want key=value; write \, for a comma inside a value`},
	} {
		request := shop(test.file)
		if test.set != "" {
			request.Values, request.Set = nil, []string{test.set}
		}
		_, err := Build(t.Context(), request)
		if _, placed := errors.AsType[*object.InputError](err); !placed || err.Error() != test.want {
			t.Errorf("\n got %v\nwant %s", err, test.want)
		}
	}
}

func TestWrongModules(t *testing.T) {
	for want, text := range map[string]string{
		`no tag for "name"`: "timoni: {}",
		`timoni.aply: unknown field; did you mean "apply"?`:      tagged + "timoni: aply: {}",
		"timoni.apply.a[0]: an object needs apiVersion":          tagged + `timoni: apply: a: [{kind: "A"}]`,
		`A "Upper": metadata.name: a lowercase RFC 1123`:         tagged + `timoni: apply: a: [{apiVersion: "v1", kind: "A", metadata: name: "Upper"}]`,
		"timoni.cue:5: timoni.apply.a[0].kind: incomplete value": tagged + `timoni: apply: a: [{kind: string}]`,
		"timoni.healthChecks.a: give the API group":              tagged + `timoni: {apply: {}, healthChecks: a: current: true}`,
		`cannot find package "example.com/gone"`:                 "import \"example.com/gone\"\nx: gone" + tagged,
	} {
		dir := writeModule(t, map[string]string{"timoni.cue": "package main\n" + text})
		if _, err := Build(t.Context(), Request{Name: "a", Namespace: "b", URL: dir}); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("\n got %v\nwant %s", err, want)
		}
	}
}

func TestErrorsShowNoValue(t *testing.T) {
	const marker = "m4rker"
	for want, values := range map[string]ValuesFile{
		"values.password: the string given does not satisfy strings.MinRunes(12)": file("v.cue", `values: password: "m4rker"`),
		`stringData.url: invalid value *** (out of bound !~"!")`:                  file("v.cue", `values: password: "m4rker-and-more!"`),
		"values.replicas: the struct given":                                       file("v.cue", `values: replicas: {a: "m4rker"}`),
		"values.replicas: the string given":                                       file("v.yaml", "values:\n  replicas: |\n    m4rker\n    \"m4rker\"\n"),
		"values.a: conflicting values *** and ***":                                file("v.cue", `values: a: "m4rker" & "m4rker2"`),
		"strconv.Atoi": file("v.cue", "import \"strconv\"\nvalues: replicas: strconv.Atoi(\"m4rker\")"),
		"v.cue:1":      file("v.cue", `values: a: "b" "m4rker"`),
		"v.json:1":     file("v.json", `{"values": {"a": "b" "m4rker"}}`),
		"v.yaml":       file("v.yaml", "values:\n  a: !!int m4rker\n"),
		"anchor":       file("v.yaml", "values:\n  password: *m4rker\n"),
	} {
		_, err := Build(t.Context(), shop(values))
		if text := fmt.Sprint(err); !strings.Contains(text, want) || strings.Contains(strings.ToLower(text), marker) {
			t.Errorf("\n got %v\nwant %s", err, want)
		}
	}
}

func TestAliasBombIsRefused(t *testing.T) {
	var text strings.Builder
	text.WriteString("a0: &a0 [x, x, x, x, x, x, x, x, x]\n")
	for i := 1; i < 12; i++ {
		fmt.Fprintf(&text, "a%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 9))
	}
	if _, err := Build(t.Context(), shop(file("v.yaml", text.String()+"values: {}"))); !strings.Contains(fmt.Sprint(err), "aliases expand to more than the limit") {
		t.Errorf("err = %v", err)
	}
}

func TestMarkedValuesAreSecrets(t *testing.T) {
	instance := mustBuild(t, shop(file("v.cue", `values: {licence: "by-schema", extra: {a: "by-user" @secret(), b: "plain"}}`)))
	if got := slices.Compact(slices.Sorted(slices.Values(instance.Secrets))); !slices.Equal(got, []string{"by-schema", "by-user"}) {
		t.Errorf("secrets = %q", got)
	}
}

func TestMaskValues(t *testing.T) {
	encoded := base64.StdEncoding.EncodeToString([]byte("hunter22"))
	got, err := MaskValues(`{
		whole: "hunter22", encoded: "`+encoded+`", around: "db://u:hunter22@db", inside: "letmein1"
		pin: 1234, short: "a", replicas: 2, dbPassword: "x", apiKeys: ["y"], auth: token: {enabled: true, value: "z"}
		secretName: "tls", existingSecret: "db", env: [{name: "DB_PASSWORD", value: "w"}, {name: "MODE", value: "live"}]
	}`, []string{"hunter22", "user=a\npass=letmein1", "1234"})
	want := `{ whole: "***" encoded: "***" around: "***" inside: "***" ` +
		`pin: "***" short: "a" replicas: 2 dbPassword: "***" apiKeys: ["***"] auth: token: {enabled: true value: "***"} ` +
		`secretName: "tls" existingSecret: "db" env: [{name: "DB_PASSWORD" value: "***"} {name: "MODE" value: "live"}] }`
	if got = strings.Join(strings.Fields(strings.ReplaceAll(got, ",", " ")), " "); err != nil || got != want {
		t.Errorf("%v\n got %s\nwant %s", err, got, want)
	}
}

func TestSetStringKeepsAnyText(t *testing.T) {
	builder := NewBuilder()
	escape := strings.NewReplacer(`\`, `\\`, ",", `\,`, ".", `\.`, "=", `\=`, "[", `\[`, "{", `\{`).Replace
	rapid.Check(t, func(r *rapid.T) {
		key, value := rapid.StringN(1, 8, -1).Draw(r, "key"), rapid.StringN(0, 12, -1).Draw(r, "value")
		request := shop()
		request.SetString = []string{"extra.text=" + escape(value) + ",extra.keys.k" + escape(key) + "="}
		instance, err := builder.Build(t.Context(), request)
		if err != nil {
			r.Fatal(err)
		}
		extra := instance.Objects[1].Object["spec"].(map[string]any)["extra"].(map[string]any)
		if extra["text"] != value || len(extra["keys"].(map[string]any)) != 1 {
			r.Fatalf("got %q", extra)
		}
	})
}

func FuzzParseAssignments(f *testing.F) {
	f.Add(`a.b[0]={1,2},c\.d=e\,f`)
	f.Fuzz(func(t *testing.T, text string) {
		assignments, err := parseAssignments(text, true)
		if err == nil && (len(assignments) == 0 || len(assignments[0].path) == 0) {
			t.Errorf("%q assigns nothing, and is no error", text)
		}
	})
}
