package module

import (
	"slices"
	"strconv"
	"strings"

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
	from, to symbol
	// with is what the reference is unified with on the spot.
	with []ast.Expr
}

// A loop makes a list, which shows the order of its source's fields if that is a struct.
type loop struct {
	in     symbol
	source ast.Expr
}

// A graph is how the symbols of a module refer to each other.
type graph struct {
	uses []use
	// marshalling are the symbols that turn a struct into text.
	marshalling []symbol
	loops       []loop
	// fields holds the expressions of all fields, by name.
	fields map[string][]ast.Expr
	// opaque is set if a symbol may be reached under another name: through an
	// alias, or a package that is passed around whole.
	opaque bool
}

func (g *graph) add(pkg *build.Instance, file *ast.File) {
	for _, declaration := range file.Decls {
		from := symbol{pkg: pkg}
		switch declaration := declaration.(type) {
		case *ast.Field:
			_, aliased := declaration.Label.(*ast.Alias)
			g.opaque = g.opaque || aliased || declaration.Alias != nil
			from.name, _, _ = ast.LabelName(declaration.Label)
		case *ast.LetClause:
			from.name = declaration.Ident.Name
		}
		g.walk(from, declaration, nil)
	}
}

func (g *graph) walk(from symbol, root ast.Node, with []ast.Expr) {
	ast.Walk(root, func(node ast.Node) bool {
		if to, ok := symbolOf(from.pkg, node); ok {
			found := use{from: from, to: to}
			if node == root {
				found.with = with
			}
			g.uses = append(g.uses, found)
			return false
		}
		switch node := node.(type) {
		case *ast.BinaryExpr:
			if parts := conjuncts(node); len(parts) > 1 {
				for i, part := range parts {
					g.walk(from, part, slices.Concat(parts[:i], parts[i+1:]))
				}
				return false
			}
		case *ast.ListLit:
			g.addLoops(from, node)
		case *ast.Field:
			name, _, _ := ast.LabelName(node.Label)
			g.fields[name] = append(g.fields[name], node.Value)
		case *ast.SelectorExpr:
			if name, _, _ := ast.LabelName(node.Sel); importPath(node.X) != "" && strings.HasPrefix(name, "Marshal") {
				g.marshalling = append(g.marshalling, from)
			}
		case *ast.Ident:
			g.opaque = g.opaque || importOf(from.pkg, node) != nil
		}
		return true
	}, nil)
}

// addLoops records the loops that make the items of a list.
func (g *graph) addLoops(from symbol, list *ast.ListLit) {
	for _, item := range list.Elts {
		if comprehension, ok := item.(*ast.Comprehension); ok {
			for _, clause := range comprehension.Clauses {
				if each, ok := clause.(*ast.ForClause); ok {
					g.loops = append(g.loops, loop{from, each.Source})
				}
			}
		}
	}
}

// isList reports whether expr is a list for all that the syntax says: a field
// is taken for one if every field of its name is declared as one.
func (g *graph) isList(expr ast.Expr) bool {
	switch expr := expr.(type) {
	case *ast.SelectorExpr:
		name, _, _ := ast.LabelName(expr.Sel)
		return len(g.fields[name]) > 0 && !slices.ContainsFunc(g.fields[name], func(value ast.Expr) bool { return !isListLiteral(value) })
	case *ast.CallExpr:
		function, ok := expr.Fun.(*ast.SelectorExpr)
		return ok && (importPath(function.X) == "strings" || importPath(function.X) == "list")
	}
	return isListLiteral(expr)
}

// isListLiteral accepts [a], [...T] and *[a] | [...T].
func isListLiteral(expr ast.Expr) bool {
	switch expr := expr.(type) {
	case *ast.UnaryExpr:
		return expr.Op == token.MUL && isListLiteral(expr.X)
	case *ast.BinaryExpr:
		return expr.Op == token.OR && isListLiteral(expr.X) && isListLiteral(expr.Y)
	}
	_, ok := expr.(*ast.ListLit)
	return ok
}

// closure returns start and every symbol that it leads to, through the
// references that symbols make or, if upward, through those made to them.
func (g *graph) closure(start []symbol, upward bool) map[symbol]bool {
	next := map[symbol][]symbol{}
	for _, u := range g.uses {
		if upward {
			next[u.to] = append(next[u.to], u.from)
		} else {
			next[u.from] = append(next[u.from], u.to)
		}
	}
	reached := map[symbol]bool{}
	for queue := slices.Clone(start); len(queue) > 0; queue = queue[1:] {
		if !reached[queue[0]] {
			reached[queue[0]] = true
			queue = append(queue, next[queue[0]]...)
		}
	}
	return reached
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
