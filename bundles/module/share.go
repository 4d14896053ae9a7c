package module

import (
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"cuelang.org/go/cue/ast"
	"cuelang.org/go/cue/build"
	"cuelang.org/go/cue/token"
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
// Unification is idempotent, so the result is the same provided that every use
// of the template passes something declared to be a #Config. A parameter is
// rewritten only where the syntax proves that.
func shareArguments(main *build.Instance) {
	a := analysis{uses: map[definition][]use{}}
	own := ownPackages(main)
	for _, pkg := range append(main.Dependencies(), main) {
		if slices.Contains(own, pkg) || slices.ContainsFunc(pkg.Imports, func(imported *build.Instance) bool { return slices.Contains(own, imported) }) {
			for _, file := range pkg.Files {
				a.findUses(pkg, file, own)
			}
		}
	}
	// A package imported under two spellings is two instances of one syntax tree.
	if a.opaque || sharesFiles(own) {
		return
	}
	var redundant []*ast.Field
	for _, pkg := range own {
		for _, file := range pkg.Files {
			redundant = append(redundant, a.redundantParameters(pkg, file)...)
		}
	}
	for _, parameter := range redundant {
		parameter.Value = &ast.Ident{NamePos: parameter.Value.Pos(), Name: "_"}
	}
}

// ownPackages returns the module's packages other than main and the vendored ones.
func ownPackages(main *build.Instance) []*build.Instance {
	return slices.DeleteFunc(main.Dependencies(), func(pkg *build.Instance) bool {
		dir, err := filepath.Rel(main.Root, pkg.Dir)
		return err != nil || !filepath.IsLocal(dir) || strings.HasPrefix(dir, "cue.mod")
	})
}

func sharesFiles(packages []*build.Instance) bool {
	seen := map[string]bool{}
	for _, pkg := range packages {
		for _, file := range pkg.Files {
			if seen[file.Filename] {
				return true
			}
			seen[file.Filename] = true
		}
	}
	return false
}

// A definition is one at the top level of a package.
type definition struct {
	pkg  *build.Instance
	name string
}

// A use is a reference to a definition, with what it is unified with on the spot.
type use struct {
	pkg  *build.Instance
	with []ast.Expr
}

type analysis struct {
	uses map[definition][]use
	// opaque is set if a definition may be reached under another name: through
	// an alias, or a package that is passed around whole.
	opaque bool
}

func (a *analysis) findUses(pkg *build.Instance, file *ast.File, own []*build.Instance) {
	for _, declaration := range file.Decls {
		if field, ok := declaration.(*ast.Field); ok {
			_, aliased := field.Label.(*ast.Alias)
			a.opaque = a.opaque || aliased || field.Alias != nil
		}
	}
	var visit func(node ast.Node, with []ast.Expr) bool
	visit = func(node ast.Node, with []ast.Expr) bool {
		if named, ok := definitionOf(pkg, node); ok {
			a.uses[named] = append(a.uses[named], use{pkg, with})
			return false
		}
		switch node := node.(type) {
		case *ast.BinaryExpr:
			if parts := conjuncts(node); len(parts) > 1 {
				for _, part := range parts {
					if visit(part, parts) {
						ast.Walk(part, func(inner ast.Node) bool { return inner == part || visit(inner, nil) }, nil)
					}
				}
				return false
			}
		case *ast.SelectorExpr:
			return importOf(pkg, node.X) == nil
		case *ast.Ident:
			a.opaque = a.opaque || slices.Contains(own, importOf(pkg, node))
		}
		return true
	}
	ast.Walk(file, func(node ast.Node) bool { return visit(node, nil) }, nil)
}

func (a *analysis) redundantParameters(pkg *build.Instance, file *ast.File) []*ast.Field {
	var redundant []*ast.Field
	for _, template := range fieldsIn(file.Decls) {
		name := identifier(template)
		if !strings.HasPrefix(name, "#") {
			continue
		}
		for _, parameter := range fieldsOf(conjuncts(template.Value)) {
			schema, typed := definitionOf(pkg, parameter.Value)
			label := identifier(parameter)
			hidden := strings.HasPrefix(label, "_")
			if !typed || !hidden && !strings.HasPrefix(label, "#") {
				continue
			}
			unproven := func(u use) bool {
				// Each package has hidden fields of its own.
				return hidden && u.pkg != pkg || !slices.ContainsFunc(fieldsOf(u.with), func(argument *ast.Field) bool {
					return identifier(argument) == label && isA(u.pkg, argument.Value, schema, nil)
				})
			}
			if !slices.ContainsFunc(a.uses[definition{pkg, name}], unproven) {
				redundant = append(redundant, parameter)
			}
		}
	}
	return redundant
}

// isA reports whether expr is unified with schema, directly or through the
// fields and let clauses that it refers to.
func isA(pkg *build.Instance, expr ast.Expr, schema definition, trail []ast.Expr) bool {
	if slices.Contains(trail, expr) {
		return false
	}
	trail = append(trail, expr)
	return slices.ContainsFunc(conjuncts(expr), func(part ast.Expr) bool {
		if named, ok := definitionOf(pkg, part); ok {
			return named == schema
		}
		reference, ok := part.(*ast.Ident)
		if !ok {
			return false
		}
		if let, ok := reference.Node.(*ast.LetClause); ok {
			return isA(pkg, let.Expr, schema, trail)
		}
		scope, ok := reference.Scope.(*ast.StructLit)
		return ok && slices.ContainsFunc(fieldsIn(scope.Elts), func(field *ast.Field) bool {
			return identifier(field) == reference.Name && isA(pkg, field.Value, schema, trail)
		})
	})
}

func definitionOf(pkg *build.Instance, node ast.Node) (definition, bool) {
	var named definition
	switch node := node.(type) {
	case *ast.Ident:
		if _, topLevel := node.Scope.(*ast.File); topLevel {
			named = definition{pkg, node.Name}
		}
	case *ast.SelectorExpr:
		if selected, ok := node.Sel.(*ast.Ident); ok {
			named = definition{importOf(pkg, node.X), selected.Name}
		}
	}
	return named, named.pkg != nil && strings.HasPrefix(named.name, "#")
}

func importOf(pkg *build.Instance, expr ast.Expr) *build.Instance {
	if name, ok := expr.(*ast.Ident); ok {
		if spec, ok := name.Node.(*ast.ImportSpec); ok {
			path, _ := strconv.Unquote(spec.Path.Value)
			return pkg.LookupImport(path)
		}
	}
	return nil
}

// conjuncts returns the operands of a & b & c.
func conjuncts(expr ast.Expr) []ast.Expr {
	if both, ok := expr.(*ast.BinaryExpr); ok && both.Op == token.AND {
		return append(conjuncts(both.X), conjuncts(both.Y)...)
	}
	return []ast.Expr{expr}
}

// fieldsOf returns the fields that the struct literals among parts always have.
func fieldsOf(parts []ast.Expr) []*ast.Field {
	var fields []*ast.Field
	for _, part := range parts {
		if literal, ok := part.(*ast.StructLit); ok {
			fields = append(fields, fieldsIn(literal.Elts)...)
		}
	}
	return fields
}

func fieldsIn(declarations []ast.Decl) []*ast.Field {
	var fields []*ast.Field
	for _, declaration := range declarations {
		if field, ok := declaration.(*ast.Field); ok && field.Constraint == token.ILLEGAL {
			fields = append(fields, field)
		}
	}
	return fields
}

// identifier returns a field's label if that is a plain identifier, or "".
func identifier(field *ast.Field) string {
	if label, ok := field.Label.(*ast.Ident); ok {
		return label.Name
	}
	return ""
}
