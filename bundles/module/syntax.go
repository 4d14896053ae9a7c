package module

import (
	"slices"
	"strconv"

	"cuelang.org/go/cue/ast"
	"cuelang.org/go/cue/build"
	"cuelang.org/go/cue/token"
)

// A symbol is a name at the top level of a package.
type symbol struct {
	pkg  *build.Instance
	name string
}

// A use is a reference to a symbol.
type use struct {
	of symbol
	in *build.Instance
	// with is what the reference is unified with on the spot.
	with []ast.Expr
}

// appendUses adds the uses below root, which is unified with with.
func appendUses(uses []use, pkg *build.Instance, root ast.Node, with []ast.Expr) []use {
	ast.Walk(root, func(node ast.Node) bool {
		if named, ok := symbolOf(pkg, node); ok {
			found := use{of: named, in: pkg}
			if node == root {
				found.with = with
			}
			uses = append(uses, found)
			return false
		}
		both, ok := node.(*ast.BinaryExpr)
		if !ok || both.Op != token.AND {
			return true
		}
		parts := conjuncts(both)
		for i, part := range parts {
			uses = appendUses(uses, pkg, part, slices.Concat(parts[:i], parts[i+1:]))
		}
		return false
	}, nil)
	return uses
}

// isA reports whether expr is unified with schema, directly or through the
// fields and let clauses that it refers to.
func isA(pkg *build.Instance, expr ast.Expr, schema symbol, trail []ast.Expr) bool {
	if slices.Contains(trail, expr) {
		return false
	}
	trail = append(trail, expr)
	return slices.ContainsFunc(conjuncts(expr), func(part ast.Expr) bool {
		if named, ok := symbolOf(pkg, part); ok {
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

func symbolOf(pkg *build.Instance, node ast.Node) (symbol, bool) {
	var named symbol
	switch node := node.(type) {
	case *ast.Ident:
		if _, topLevel := node.Scope.(*ast.File); topLevel && importPath(node) == "" {
			named = symbol{pkg, node.Name}
		}
	case *ast.SelectorExpr:
		if selected, ok := node.Sel.(*ast.Ident); ok {
			named = symbol{importOf(pkg, node.X), selected.Name}
		}
	}
	return named, named.pkg != nil
}

// importOf returns nil for the standard library, as for what is no import.
func importOf(pkg *build.Instance, expr ast.Expr) *build.Instance {
	if path := importPath(expr); path != "" {
		return pkg.LookupImport(path)
	}
	return nil
}

func importPath(expr ast.Expr) string {
	if name, ok := expr.(*ast.Ident); ok {
		if spec, ok := name.Node.(*ast.ImportSpec); ok {
			path, _ := strconv.Unquote(spec.Path.Value)
			return path
		}
	}
	return ""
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
