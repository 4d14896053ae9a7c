package module

import (
	"testing"

	"cuelang.org/go/cue/ast"
)

func TestSharingNeedsProof(t *testing.T) {
	const common = `package templates
import "encoding/json"
#Sum: {#in: _, out: json.Marshal(#in)}
#Config: {size: *1 | int}
#Part: {#config: #Config, size: #config.size}
#Instance: config: #Config
`
	for _, test := range []struct {
		name, instance string
		shared         bool
	}{
		{"the config is passed", `a: #Part & {#config: config}`, true},
		{"through a let", `let c = config, a: #Part & {#config: c}`, true},
		{"something else is passed", `other: {}, a: #Part & {#config: other}`, false},
		{"one use passes nothing", `a: #Part & {#config: config}, b: #Part`, false},
		{"the template is embedded", `a: {#Part, #config: config}`, false},
		{"only sometimes", `a: #Part & {if false {#config: config}}`, false},
		{"the result is marshalled", `a: #Part & {#config: config}, b: json.Marshal(a)`, false},
		{"only a list is listed", `a: #Part & {#config: config}, c: args: [1], b: [for x in c.args {x}]`, true},
		{"the result is listed", `a: #Part & {#config: config}, b: [for key, _ in a {key}]`, false},
		{"the result is passed on to be marshalled", `a: #Part & {#config: config}, b: #Sum & {#in: a}`, false},
	} {
		t.Run(test.name, func(t *testing.T) {
			dir := writeModule(t, map[string]string{
				"templates/t.cue": common + "#Instance: {config: #Config, " + test.instance + "}",
				"timoni.cue": "package main\nimport \"example.com/m/templates\"" + tagged + `_built: templates.#Instance & {config: {}}
timoni: apply: all: [{apiVersion: "v1", kind: "A", metadata: name: "a", size: _built.a.size}]`,
			})
			builder := NewBuilder()
			instance, err := builder.Build(t.Context(), Request{Name: "a", Namespace: "b", URL: dir})
			if err != nil || instance.Objects[0].Object["size"] != int64(1) {
				t.Fatalf("built %v, %v", instance.Objects, err)
			}
			compiled, _ := builder.program(location{root: dir, pkg: "main"})
			part := fieldsIn(compiled.loaded.Imports[0].Files[0].Decls)[2]
			if got := fieldsOf(conjuncts(part.Value))[0].Value.(*ast.Ident).Name == "_"; got != test.shared {
				t.Errorf("shared = %v", got)
			}
		})
	}
}
