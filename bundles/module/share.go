package module

import (
	"maps"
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
	references := graph{fields: map[string][]ast.Expr{}}
	var parameters []parameter
	files := map[string]bool{}
	for _, pkg := range append(main.Dependencies(), main) {
		// Generated schemas are large, and neither call nor are templates.
		if strings.HasPrefix(pkg.Dir, filepath.Join(main.Root, "cue.mod", "gen")) {
			continue
		}
		for _, file := range pkg.Files {
			// A package imported under two spellings has one syntax tree.
			references.opaque = references.opaque || files[file.Filename]
			files[file.Filename] = true
			references.add(pkg, file)
			if pkg != main {
				parameters = append(parameters, parametersIn(pkg, file)...)
			}
		}
	}
	if references.opaque {
		return
	}
	for _, p := range references.redundant(parameters, main) {
		p.field.Value = &ast.Ident{NamePos: p.field.Value.Pos(), Name: "_"}
	}
}

// redundant returns the parameters whose schema adds nothing to their argument.
func (g *graph) redundant(parameters []parameter, main *build.Instance) []parameter {
	passed := slices.DeleteFunc(slices.Clone(parameters), func(p parameter) bool {
		return slices.ContainsFunc(g.uses, func(u use) bool { return u.to == p.template && !p.isPassedBy(u) })
	})
	// Naming the schema of such a parameter hands it none of the template's data.
	flow := graph{uses: slices.DeleteFunc(slices.Clone(g.uses), func(u use) bool {
		return len(u.with) == 0 && slices.ContainsFunc(passed, func(p parameter) bool { return p.template == u.from && p.schema == u.to })
	})}
	// Main lists the objects of each set, and their order there means nothing.
	sinks := slices.Clone(g.marshalling)
	for _, each := range g.loops {
		if each.in.pkg != main && !g.isList(each.source) {
			sinks = append(sinks, each.in)
		}
	}
	showsOrder, ordered := g.closure(sinks, true), flow.orderSensitive(sinks, parameters)
	return slices.DeleteFunc(passed, func(p parameter) bool { return ordered[p.template] || showsOrder[p.schema] })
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
			if typed && strings.HasPrefix(schema.name, "#") && strings.IndexAny(identifier(field), "#_") == 0 {
				found = append(found, parameter{symbol{pkg, identifier(template)}, schema, field})
			}
		}
	}
	return found
}

func (p parameter) isPassedBy(u use) bool {
	return slices.ContainsFunc(fieldsOf(u.with), func(argument *ast.Field) bool { return p.accepts(u.from.pkg, argument) })
}

func (p parameter) accepts(pkg *build.Instance, argument *ast.Field) bool {
	label := identifier(p.field)
	if strings.HasPrefix(label, "_") && pkg != p.template.pkg {
		return false // each package has hidden fields of its own
	}
	return identifier(argument) == label && isA(pkg, argument.Value, p.schema, nil)
}

// orderSensitive returns the symbols whose data may reach one of sinks: the
// sinks, those that use them, and those whose results they may be given.
func (g *graph) orderSensitive(sinks []symbol, parameters []parameter) map[symbol]bool {
	sensitive := g.closure(sinks, true)
	sources := slices.Clone(sinks)
	for _, p := range parameters {
		if sensitive[p.template] {
			sources = append(sources, p.schema)
		}
	}
	for _, u := range g.uses {
		if !sensitive[u.to] || passesOnlyParameters(u, parameters) {
			continue
		}
		for _, sibling := range g.uses {
			if sibling.from == u.from && sibling.to != u.to {
				sources = append(sources, sibling.to)
			}
		}
	}
	maps.Copy(sensitive, g.closure(sources, false))
	return sensitive
}

func passesOnlyParameters(u use, parameters []parameter) bool {
	if len(u.with) != 1 {
		return false
	}
	arguments, ok := u.with[0].(*ast.StructLit)
	return ok && !slices.ContainsFunc(arguments.Elts, func(declaration ast.Decl) bool {
		argument, ok := declaration.(*ast.Field)
		return !ok || !slices.ContainsFunc(parameters, func(p parameter) bool {
			return p.template == u.to && p.accepts(u.from.pkg, argument)
		})
	})
}
