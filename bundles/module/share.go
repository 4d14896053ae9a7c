package module

import (
	"path/filepath"
	"slices"
	"strings"

	"cuelang.org/go/cue/ast"
	"cuelang.org/go/cue/build"
)

// shareArguments removes the largest cost of evaluating a module. Templates are
// written as
//
//	#Service: {#config: #Config, ...}
//	#Instance: {config: #Config, objects: svc: #Service & {#config: config}}
//
// and CUE evaluates #Config & config anew for every object, although config is a
// #Config already. With #config: _ in the template it shares the one value.
//
// Unification is idempotent, so the value is the same provided that every use
// of the template passes something declared to be a #Config. The order of its
// fields may differ, which shows once they are marshalled or listed. A
// parameter is rewritten only where the syntax rules out both.
func shareArguments(main *build.Instance) {
	var (
		values     = newFlow()
		uses       []use
		parameters []parameter
		files      = map[string]bool{}
	)
	for _, pkg := range append(main.Dependencies(), main) {
		if isGenerated(pkg) {
			continue
		}
		for _, file := range pkg.Files {
			// A package imported under two spellings has one syntax tree.
			if files[file.Filename] {
				return
			}
			files[file.Filename] = true
			values.addFile(pkg, file)
			uses = appendUses(uses, pkg, file, nil)
			if pkg != main {
				parameters = append(parameters, parametersIn(pkg, file)...)
			}
		}
	}
	shown, known := values.showing(symbol{main, "values"})
	if !known {
		return
	}
	// Whether one is passed is judged by the types of the others, so first judge all.
	parameters = slices.DeleteFunc(parameters, func(p parameter) bool {
		return slices.ContainsFunc(uses, func(u use) bool { return u.of == p.template && !p.isPassedBy(u) }) ||
			slices.ContainsFunc(shown, func(s sink) bool { return s.touches(place{symbol: p.template, path: []string{identifier(p.field)}}) })
	})
	for _, p := range parameters {
		p.field.Value = &ast.Ident{NamePos: p.field.Value.Pos(), Name: "_"}
	}
}

// isGenerated reports whether pkg holds schemas made from Go types or CRDs. They
// are large, and neither call nor are templates.
func isGenerated(pkg *build.Instance) bool {
	return strings.Contains(filepath.ToSlash(pkg.Dir), "/cue.mod/gen/")
}

// A parameter is a field such as #config: #Config in a definition.
type parameter struct {
	template, schema symbol
	field            *ast.Field
}

func parametersIn(pkg *build.Instance, file *ast.File) []parameter {
	var found []parameter
	for _, template := range fieldsIn(file.Decls) {
		if !strings.HasPrefix(identifier(template), "#") {
			continue
		}
		for _, field := range fieldsOf(conjuncts(template.Value)) {
			schema, typed := symbolOf(pkg, field.Value)
			if typed && strings.HasPrefix(schema.name, "#") && isUnexported(identifier(field)) {
				found = append(found, parameter{symbol{pkg, identifier(template)}, schema, field})
			}
		}
	}
	return found
}

func (p parameter) isPassedBy(u use) bool {
	return slices.ContainsFunc(fieldsOf(u.with), func(argument *ast.Field) bool { return p.accepts(u.in, argument) })
}

func (p parameter) accepts(pkg *build.Instance, argument *ast.Field) bool {
	label := identifier(p.field)
	if strings.HasPrefix(label, "_") && pkg != p.template.pkg {
		return false // each package has hidden fields of its own
	}
	return identifier(argument) == label && isA(pkg, argument.Value, p.schema, nil)
}
