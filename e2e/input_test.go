package e2e

import (
	"strings"
	"testing"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	"berth.dev/berth/e2e/rig"
)

const greetings = `apiVersion: v1
kind: ConfigMap
metadata:
  name: first
data:
  text: |
    grüß dich
    你好
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: second
`

func encoded(t *testing.T, as encoding.Encoding, text string) string {
	t.Helper()
	bytes, err := as.NewEncoder().String(text)
	if err != nil {
		t.Fatal(err)
	}
	return bytes
}

func expectNoWrites(t *testing.T, e *rig.Env) {
	t.Helper()
	if writes := e.Requests().Writes(); len(writes) > 0 {
		t.Errorf("wrote:\n%s", writes)
	}
}

func TestEveryWayToSaveAFileGivesTheSameObjects(t *testing.T) {
	e := setup(t)
	e.Pipe(greetings, "apply", "shop", "-f", "-").Exits(0)
	crlf := strings.ReplaceAll(greetings, "\n", "\r\n")
	little, big := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), unicode.UTF16(unicode.BigEndian, unicode.UseBOM)
	for name, content := range map[string]string{
		"bom.yaml": encoded(t, unicode.UTF8BOM, greetings), "crlf.YML": crlf, "unended.yml": strings.TrimSpace(greetings),
		"powershell.yaml": encoded(t, little, crlf), "big-endian.yaml": encoded(t, big, greetings),
		"stream.json": `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "first"},` + "\n\t" + `"data": {"text": "grüß dich\n你好\n"}}` +
			`{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "second"}}`,
	} {
		e.Write(name, content)
		for _, result := range []rig.Result{e.Berth("diff", "shop", "-f", name, "-o=json"), e.Pipe(content, "diff", "shop", "-f", "-", "-o=json")} {
			if report := result.Exits(0).Report(); len(report.WithAction("unchanged")) != 2 || len(report.Objects) != 2 {
				t.Errorf("%s: %+v", name, report.Objects)
			}
		}
	}

	e.Requests()
	whole := encoded(t, little, greetings)
	for name, content := range map[string]string{
		"latin1.yaml": strings.Replace(greetings, "ü", "\xfc", 1), "cut.yaml": whole[:len(whole)-1],
		"appended.yaml": greetings + encoded(t, little, "---\n"+greetings),
	} {
		e.Write(name, content)
		e.Berth("apply", "shop", "-f", name).Exits(1).Says(name + ".*UTF")
	}
	expectNoWrites(t, e)
}

func TestDocumentsAndScalarsAreReadAsKubectlReadsThem(t *testing.T) {
	e := setup(t)
	report := e.Pipe(`---
# Source: chart/templates/empty.yaml
---
null
--- # note
apiVersion: v1
kind: List
items:
- &plain {apiVersion: v1, kind: ConfigMap, metadata: {name: plain, annotations: null}, data: {a: b}}
- {<<: *plain, metadata: {name: merged}}
---
apiVersion: v1
kind: ConfigMapList
items: [{apiVersion: v1, kind: ConfigMap, metadata: {name: listed}}]
---
apiVersion: v1
kind: PodTemplate
metadata: {name: scalars}
template:
  spec:
    terminationGracePeriodSeconds: 9007199254740993
    enableServiceLinks: off
    containers: [{name: app, image: app}]
    volumes: [{name: v, configMap: {name: plain, defaultMode: 0640}}]
`, "apply", "shop", "-f", "-", "-o=json").Exits(0).Report()
	if created := report.WithAction("created"); len(created) != 4 {
		t.Errorf("created %v", created)
	}
	for _, field := range [][3]string{
		{"configmap/merged", ".data.a", "b"},
		{"configmap/listed", ".metadata.name", "listed"},
		{"podtemplate/scalars", ".template.spec.terminationGracePeriodSeconds", "9007199254740993"},
		{"podtemplate/scalars", ".template.spec.enableServiceLinks", "false"},
		{"podtemplate/scalars", ".template.spec.volumes[0].configMap.defaultMode", "416"},
	} {
		if got := e.Field(field[0], field[1]); got != field[2] {
			t.Errorf("%s %s = %q, want %q", field[0], field[1], got, field[2])
		}
	}
}

// mistakes holds one file for each stage at which a mistake can be found.
var mistakes = []struct{ file, content, want string }{
	{"kindless.yaml", "apiVersion: v1\nmetadata: {name: a}", `kindless.yaml:1: .*kind`},
	{"repeated.yaml", "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: b}\ndata:\n  k: a\n  k: b", `repeated.yaml:6: .*"?k"?`},
	{"label.yaml", "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: c\n  labels:\n    debug: on", `label.yaml:6: ConfigMap/\S*c: .*debug`},
	{"null.yaml", "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: d\n  annotations:\n    owner:", `null.yaml:6: ConfigMap/\S*d: .*owner`},
	{
		"env.yaml", "apiVersion: v1\nkind: Pod\nmetadata: {name: e}\nspec:\n  containers:\n  - name: web\n    image: app\n    env:\n    - {name: MODE, value: a}\n    - {name: MODE, value: b}",
		`env.yaml:10: Pod/\S*e: .*(web.*MODE|MODE.*web)`,
	},
	{
		"port.yaml", "apiVersion: v1\nkind: Pod\nmetadata: {name: f}\nspec:\n  containers:\n  - name: web\n    image: app\n    ports:\n    - {containerPort: 80}\n    - {containerPort: 80, protocol: TCP}",
		`port.yaml:10: Pod/\S*f: .*(web.*80|80.*web)`,
	},
	{"kind.yaml", "apiVersion: apps/v1\nkind: Deploymnet\nmetadata: {name: g}", `kind.yaml:2: .*did you mean "?Deployment`},
	{"removed.yaml", "apiVersion: policy/v1beta1\nkind: PodDisruptionBudget\nmetadata: {name: h}", `removed.yaml:1: .*policy/v1\b`},
	{"field.yaml", "apiVersion: v1\nkind: Service\nmetadata: {name: i}\nspec:\n  ports: [{port: 80}]\n  selectr: {app: a}", `field.yaml:6: Service/\S*i: .*did you mean "selector"`},
	{"value.yaml", "apiVersion: v1\nkind: Service\nmetadata: {name: j}\nspec:\n  ports:\n  - {port: 99999, targetPort: 80}", `value.yaml:6: Service/\S*j: .*65535`},
}

func TestMistakesAreReportedTogetherBeforeAnyWrite(t *testing.T) {
	e := setup(t)
	e.Write("all/good.yaml", greetings)
	var wanted []string
	for _, mistake := range mistakes {
		e.Write("all/"+mistake.file, mistake.content)
		wanted = append(wanted, mistake.want)
	}
	// Whichever mistake is met first, the later ones come with it, and each once.
	for i, mistake := range mistakes {
		for _, namespace := range []string{"$NS", "$NS-new"} {
			result := e.Berth("apply", "shop", "-n", namespace, "-f", "all").Exits(1).Says(wanted[i:]...)
			if said := strings.Count(result.Stderr, "\n"); said != len(wanted)-i {
				t.Errorf("%d mistakes, want %d: %s", said, len(wanted)-i, result)
			}
		}
		e.Write("all/"+mistake.file, "# fixed")
	}
	expectNoWrites(t, e)
}

func TestUnreadableCRDIsTheOnlyMistake(t *testing.T) {
	e := setup(t)
	e.Write("all/crd.yaml", "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nmetadata:\n\tname: knobs.unread.example.com\n")
	e.Write("all/knob.yaml", "apiVersion: unread.example.com/v1\nkind: Knob\nmetadata: {name: a}\n")
	e.Berth("apply", "shop", "-f", "all").Exits(1).Says("crd.yaml:4").NeverSays("knob.yaml")
}
