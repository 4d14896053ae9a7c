package module

import (
	"fmt"

	"cuelang.org/go/cue"
	"cuelang.org/go/cue/ast"
	"cuelang.org/go/cue/cuecontext"
	"cuelang.org/go/cue/format"

	"berth.dev/berth/bundles/internal/cueval"
	"berth.dev/berth/object"
)

// healthRules exports the module's checks as CUE text that needs no import of the module.
func (e *evaluation) healthRules(checks cue.Value) ([]object.HealthRules, error) {
	if !checks.Exists() || len(cueval.Names(checks)) == 0 {
		return nil, nil
	}
	file := &ast.File{}
	body := &ast.StructLit{}
	switch syntax := checks.Syntax(cue.InlineImports(true), cue.Attributes(false)).(type) {
	case *ast.File:
		for _, declaration := range syntax.Decls {
			switch declaration.(type) {
			case *ast.Package:
			case *ast.ImportDecl:
				file.Decls = append(file.Decls, declaration)
			default:
				body.Elts = append(body.Elts, declaration)
			}
		}
	case ast.Expr:
		body.Elts = []ast.Decl{&ast.EmbedDecl{Expr: syntax}}
	}
	file.Decls = append(file.Decls, &ast.Field{Label: ast.NewIdent("healthChecks"), Value: body})
	text, err := format.Node(file)
	if err != nil {
		return nil, fmt.Errorf("printing timoni.healthChecks: %w", err)
	}
	// A later status command has only this text, so check now that it compiles by itself.
	exported := cueval.At(cuecontext.New().CompileBytes(text), "healthChecks")
	var errs []error
	for _, name := range cueval.Names(checks) {
		group, _ := cueval.At(checks, name, "group").String()
		if kept, _ := cueval.At(exported, name, "group").String(); group == "" {
			errs = append(errs, cueval.Invalid(cueval.At(checks, name), "give the API group that the check is for"))
		} else if kept != group {
			errs = append(errs, cueval.Invalid(cueval.At(checks, name), "cannot be stored apart from the module; have it refer to fewer of the module's fields"))
		}
	}
	if len(errs) > 0 {
		return nil, cueval.Join(errs)
	}
	return []object.HealthRules{{File: e.name + " timoni.healthChecks", CUE: string(text)}}, nil
}
