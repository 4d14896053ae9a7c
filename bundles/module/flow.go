package module

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"cuelang.org/go/cue/ast"
	"cuelang.org/go/cue/build"
	"cuelang.org/go/cue/token"
)

// Steps of a path that are no field's name.
const (
	// anyStep is a list's item, or a field whose name is computed. What the name
	// is known to end with follows it.
	anyStep = "\x00*"
	// aside starts the name of a value that is in a struct but no part of it: a
	// let clause, a condition, the argument of a call.
	aside = "\x00aside "
)

// plainEnding matches what follows the last expression in "\(name)-service".
var plainEnding = regexp.MustCompile(`^\)([\w.-]+)"$`)

// A place is a value in a module's source, by its path below a symbol.
type place struct {
	symbol
	path []string
	// scope is how much of path leads to the struct in which a reference found
	// the place, or -1 for the package. In a copy of that struct, or of one around
	// it, the reference finds the copy's field.
	scope int
}

func (p place) child(steps ...string) place {
	p.path = slices.Concat(p.path, steps)
	return p
}

// An edge says that the value at one place is unified with that of another or,
// if computed, made from it by a built-in function.
type edge struct {
	at, from place
	computed bool
	// list is set if the function cannot return a struct.
	list bool
}

// A structLiteral is a struct with fields, inside loops over the given places.
type structLiteral struct {
	at    place
	loops []place
}

// A sink shows the order of a struct's fields: a loop that makes a list or, of
// all the structs inside too, a function that makes text.
type sink struct {
	place
	deep bool
}

// A flow is where values go in a module, for all that the syntax says.
type flow struct {
	// edges are by the symbol that they are in, and edgesFrom by that of their source.
	edges, edgesFrom map[symbol][]*edge
	literals         map[symbol][]structLiteral
	sinks            []sink
	// opaque is set by syntax that is not followed, such as an alias.
	opaque bool

	// scopes holds the place of each struct, and of each variable of a clause.
	scopes map[ast.Node]place
	asides int
}

func newFlow() *flow {
	return &flow{edges: map[symbol][]*edge{}, edgesFrom: map[symbol][]*edge{}, literals: map[symbol][]structLiteral{}, scopes: map[ast.Node]place{}}
}

func (f *flow) addFile(pkg *build.Instance, file *ast.File) {
	for _, declaration := range file.Decls {
		switch declaration := declaration.(type) {
		case *ast.Package, *ast.ImportDecl, *ast.Attribute, *ast.CommentGroup:
		case *ast.LetClause:
			f.bind(place{symbol: symbol{pkg, declaration.Ident.Name}}, declaration.Expr, nil)
		case *ast.Field:
			name, _, err := ast.LabelName(declaration.Label)
			_, aliased := declaration.Label.(*ast.Alias)
			f.opaque = f.opaque || err != nil || aliased || declaration.Alias != nil
			f.bind(place{symbol: symbol{pkg, name}}, declaration.Value, nil)
		default:
			f.opaque = true
		}
	}
}

// bind records that the value at a place is unified with node.
func (f *flow) bind(at place, node ast.Node, loops []place) {
	switch node := node.(type) {
	case *ast.BasicLit, *ast.BottomLit, *ast.Attribute, *ast.CommentGroup, nil:
	case *ast.Ident, *ast.SelectorExpr, *ast.IndexExpr:
		f.connect(edge{at: at, from: f.placeOf(at, node)})
	case *ast.StructLit:
		f.bindStruct(at, node, loops)
	case *ast.Field:
		f.bind(at.child(f.stepOf(at, node)), node.Value, loops)
	case *ast.LetClause:
		f.bind(at.child(aside+node.Ident.Name), node.Expr, loops)
	case *ast.EmbedDecl:
		f.bind(at, node.Expr, loops)
	case *ast.Ellipsis:
		f.bind(at, node.Type, loops)
	case *ast.ParenExpr:
		f.bind(at, node.X, loops)
	case *ast.UnaryExpr:
		f.bindOperands(at, node.Op == token.MUL, loops, node.X)
	case *ast.BinaryExpr:
		f.bindOperands(at, node.Op == token.AND || node.Op == token.OR, loops, node.X, node.Y)
	case *ast.Interpolation:
		f.bindOperands(at, false, loops, node.Elts...)
	case *ast.ListLit:
		f.bindList(at, node, loops)
	case *ast.Comprehension:
		f.bind(at, node.Value, slices.Concat(loops, f.bindClauses(at, node)))
	case *ast.CallExpr:
		f.bindCall(at, node)
	default:
		f.opaque = true
	}
}

func (f *flow) bindOperands(at place, unified bool, loops []place, operands ...ast.Expr) {
	if !unified {
		at = f.newAside(at)
	}
	for _, operand := range operands {
		f.bind(at, operand, loops)
	}
}

func (f *flow) bindStruct(at place, node *ast.StructLit, loops []place) {
	f.scopes[node] = at
	if slices.ContainsFunc(node.Elts, makesField) {
		f.literals[at.symbol] = append(f.literals[at.symbol], structLiteral{at, loops})
	}
	for _, declaration := range node.Elts {
		f.bind(at, declaration, loops)
	}
}

func makesField(declaration ast.Decl) bool {
	field, ok := declaration.(*ast.Field)
	if ok {
		_, pattern := field.Label.(*ast.ListLit)
		return !pattern
	}
	return false
}

func (f *flow) stepOf(in place, field *ast.Field) string {
	if name, _, err := ast.LabelName(field.Label); err == nil {
		return name
	}
	if _, pattern := field.Label.(*ast.ListLit); !pattern {
		f.bind(f.newAside(in), field.Label, nil)
	}
	if text, ok := field.Label.(*ast.Interpolation); ok {
		if last, ok := text.Elts[len(text.Elts)-1].(*ast.BasicLit); ok {
			if ending := plainEnding.FindStringSubmatch(last.Value); ending != nil {
				return anyStep + ending[1]
			}
		}
	}
	return anyStep
}

func (f *flow) bindList(at place, list *ast.ListLit, loops []place) {
	for _, item := range list.Elts {
		if comprehension, ok := item.(*ast.Comprehension); ok {
			for _, source := range f.bindClauses(at, comprehension) {
				f.sinks = append(f.sinks, sink{place: source})
			}
			item = comprehension.Value
		}
		f.bind(at.child(anyStep), item, loops)
	}
}

// bindClauses returns what the comprehension loops over.
func (f *flow) bindClauses(in place, comprehension *ast.Comprehension) (loops []place) {
	f.opaque = f.opaque || comprehension.Fallback != nil
	for _, clause := range comprehension.Clauses {
		switch clause := clause.(type) {
		case *ast.ForClause:
			source := f.placeOf(in, clause.Source)
			f.scopes[clause.Value], loops = source.child(anyStep), append(loops, source)
		case *ast.LetClause:
			f.scopes[clause.Ident] = f.placeOf(in, clause.Expr)
		case *ast.IfClause:
			f.placeOf(in, clause.Condition)
		default:
			f.opaque = true
		}
	}
	return loops
}

func (f *flow) bindCall(at place, call *ast.CallExpr) {
	var pkg, name string
	if function, ok := call.Fun.(*ast.SelectorExpr); ok {
		pkg = importPath(function.X)
		name, _, _ = ast.LabelName(function.Sel)
	}
	for _, argument := range call.Args {
		if from := f.placeOf(at, argument); strings.HasPrefix(name, "Marshal") || pkg == "encoding/csv" {
			f.sinks = append(f.sinks, sink{place: from, deep: true})
		} else {
			f.connect(edge{at: at, from: from, computed: true, list: pkg == "list" || pkg == "strings"})
		}
	}
	// A function that is called by another name may be one that makes text.
	if callee, local := call.Fun.(*ast.Ident); local && callee.Node != nil || !local && pkg == "" {
		f.opaque = true
	}
}

// placeOf returns the place that expr refers to, or else one that holds it. What
// can have no fields, such as a type or a key, is at the zero place.
func (f *flow) placeOf(in place, expr ast.Node) place {
	if named, ok := symbolOf(in.pkg, expr); ok {
		return place{symbol: named, scope: -1}
	}
	switch expr := expr.(type) {
	case *ast.Ident:
		return f.resolve(in, expr)
	case *ast.SelectorExpr:
		name, _, _ := ast.LabelName(expr.Sel)
		return f.placeOf(in, expr.X).child(name)
	case *ast.IndexExpr:
		f.placeOf(in, expr.Index)
		return f.placeOf(in, expr.X).child(anyStep)
	}
	held := f.newAside(in)
	f.bind(held, expr, nil)
	return held
}

func (f *flow) resolve(in place, name *ast.Ident) place {
	_, isAlias := name.Node.(*ast.Alias)
	_, isLabelAlias := name.Node.(*ast.Field)
	switch scope := name.Scope.(type) {
	case *ast.StructLit:
		found, step := f.scopes[scope], name.Name
		if _, isLet := name.Node.(*ast.LetClause); isLet {
			step = aside + step
		}
		f.opaque = f.opaque || isAlias || isLabelAlias
		found.scope = len(found.path)
		return found.child(step)
	case *ast.ForClause, *ast.LetClause:
		if variable, ok := f.scopes[name.Node]; ok {
			return variable
		}
	default:
		f.opaque = f.opaque || isAlias || isLabelAlias || name.Name == "self" || importOf(in.pkg, name) != nil
	}
	return place{}
}

func (f *flow) newAside(in place) place {
	f.asides++
	in.scope = len(in.path)
	return in.child(aside + strconv.Itoa(f.asides))
}

func (f *flow) connect(e edge) {
	f.edges[e.at.symbol] = append(f.edges[e.at.symbol], &e)
	f.edgesFrom[e.from.symbol] = append(f.edgesFrom[e.from.symbol], &e)
}
