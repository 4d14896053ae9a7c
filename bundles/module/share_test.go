package module

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"cuelang.org/go/cue/ast"
)

// In these templates, sharing the config of #Part reorders its labels, which both
// the schema and the values add to. Only the values add to env.
const sharingTemplates = `package templates
import "encoding/json"
#Part: {#config: #Config, labels: #config.labels, env: #config.env, args: #config.args}
#Config: {labels: {y: "1", c: "1", ...}, labels: m: "1", env: [string]: string, args: [...string]}
#Sum: {#in: _, out: json.Marshal(#in)}
#Keys: {#config: #Config, #in: {...}, out: [for key, _ in #in {key}]}
#Pass: {#in: _, out: #in}
`

// buildShared reports whether the config of #Part is shared in a module with the
// given fields in its instance and its object. It fails if that changes the object.
func buildShared(t *testing.T, instance, object string) bool {
	t.Helper()
	files := map[string]string{
		"templates/t.cue": sharingTemplates + "#Instance: {config: #Config\n" + instance + "\n}",
		"timoni.cue": "package main\nimport \"example.com/m/templates\"" + tagged + `values: templates.#Config
_built: templates.#Instance & {config: values}
timoni: apply: all: [{apiVersion: "v1", kind: "A", metadata: name: "a", ` + object + "}]",
	}
	build := func() (string, bool) {
		dir, builder := writeModule(t, files), NewBuilder()
		values := file("values.cue", `values: {labels: {z: "1", b: "1"}, env: {q: "1", d: "1", k: "1"}, args: ["a"]}`)
		built, err := builder.Build(t.Context(), Request{Name: "a", Namespace: "b", URL: dir, Values: []ValuesFile{values}})
		if err != nil {
			t.Fatalf("%v in\n%s", err, instance)
		}
		compiled, _ := builder.program(location{root: dir, pkg: "main"})
		part := fieldsIn(compiled.loaded.Imports[0].Files[0].Decls)[0]
		return asJSON(t, built.Objects[0].Object), fieldsOf(conjuncts(part.Value))[0].Value.(*ast.Ident).Name == "_"
	}
	got, shared := build()
	files["templates/unfollowed.cue"] = "package templates\nX=_a: 1, _b: X"
	if want, stillShared := build(); got != want || stillShared {
		t.Fatalf("got %s, want %s, from\n%s", got, want, instance)
	}
	return shared
}

func TestSharingNeedsProof(t *testing.T) {
	const a = "a: #Part & {#config: config}, "
	for _, test := range []struct {
		name, instance, object string
		shared                 bool
	}{
		{"the config is passed", a, "", true},
		{"through a let", `let c = config, a: #Part & {#config: c}`, "", true},
		{"something else is passed", `other: {}, a: #Part & {#config: other}`, "", false},
		{"one use passes nothing", a + `b: #Part`, "", false},
		{"the template is embedded", `a: {#Part, #config: config}`, "", false},
		{"only sometimes", `a: #Part & {if false {#config: config}}`, "", false},
		{"the result is marshalled", a + `b: json.Marshal(a)`, "", false},
		{"a list is listed", a + `b: [for x in a.args {x}]`, "", true},
		{"a struct of the values alone is listed", a + `b: [for key, _ in a.env {key}]`, "", true},
		{"two structs of the values are listed", a + `c: a.env & config.env, d: a.labels, b: [for key, _ in {c, d} {key}]`, "", false},
		{"a struct that the module adds to is listed", a + `b: [for key, _ in a.labels {key}]`, "", false},
		{"a list has the same name", a + `c: labels: [1], b: [for key, _ in a.labels {key}]`, "", false},
		{"the main package lists it", a, `keys: [for key, _ in _built.a.labels {key}]`, false},
		{"it is passed on to be marshalled", a + `b: #Sum & {#in: a}`, "", false},
		{"it is passed on apart from the config", a + `b: #Keys & {#config: config}, b: #in: a.labels`, "", false},
		{"it is passed on by a pattern", a + `b: x: #Keys & {#config: config}, b: [string]: #in: a.labels`, "", false},
		{"only its keys are passed on", a + `b: #Sum & {#in: {for key, _ in a.labels {(key): 1}}}`, "", false},
		{"a neighbour is marshalled", `o: {"\(config.args[0])-a": #Part & {#config: config}, "\(config.args[0])-b": #Sum & {#in: config}}`, "", true},
		{"a definition is recursive", a + `#T: {l?: #T, r?: #T, v: {}, s: json.Marshal(v)}`, "", false},
	} {
		t.Run(test.name, func(t *testing.T) {
			if got := buildShared(t, test.instance, "built: _built, "+test.object); got != test.shared {
				t.Errorf("shared = %v", got)
			}
		})
	}
}

// A struct is handed on in a few random ways, from OLD to NEW, and then shown.
func TestSharingNeverShows(t *testing.T) {
	ways := []string{
		`NEW: OLD`,
		`let lNEW = OLD, NEW: lNEW`,
		`NEW: {OLD, ...}`,
		`NEW: {for k, v in OLD {(k): v}}`,
		`NEW: {for k, _ in OLD {"\(k)": "1"}}`,
		`NEW: (#Pass & {#in: OLD}).out`,
		`pNEW: #Pass, pNEW: #in: OLD, NEW: pNEW.out`,
		`_tNEW: {in: _, out: in}, pNEW: _tNEW & {in: OLD}, NEW: pNEW.out`,
		`pNEW: [string]: #in: OLD, pNEW: x: #Pass, NEW: pNEW["x"].out`,
		`lNEW: [for x in [OLD] {x}], NEW: lNEW[0]`,
		`NEW: and([OLD])`,
		`NEW: *OLD | null`,
		`NEW: {if true {OLD}}`,
		`NEW: {OLD, config.env}`,
		`oNEW: OLD, NEW: config.labels`,
	}
	sinks := []string{
		`shown: json.Marshal({x: OLD})`,
		`shown: [for k, _ in OLD {k}]`,
		`shown: (#Sum & {#in: OLD}).out`,
		`s: #Keys & {#config: config}, t: s & {#in: OLD}, shown: t.out`,
		`s: [#Sum], s: [{#in: OLD}], shown: s[0].out`,
		`s: x: #Sum, t: {for k, v in s {(k): v & {#in: OLD}}}, shown: t.x.out`,
	}
	const seeds = 40
	shared := 0
	for seed := range uint64(seeds) {
		random := rand.New(rand.NewPCG(seed, 0))
		pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
		lines, last := []string{"a: #Part & {#config: config}"}, pick("a.labels", "a.env")
		for step := range random.IntN(4) {
			next := fmt.Sprint("v", step)
			lines, last = append(lines, strings.NewReplacer("OLD", last, "NEW", next).Replace(pick(ways...))), next
		}
		lines = append(lines, strings.ReplaceAll(pick(sinks...), "OLD", last))
		if buildShared(t, "_inner: {\n"+strings.Join(lines, "\n")+"\n}, shown: _inner.shown", "shown: _built.shown") {
			shared++
		}
	}
	if shared == 0 || shared == seeds {
		t.Errorf("%d of %d modules are shared", shared, seeds)
	}
}
