package bundle

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"cuelang.org/go/cue/ast"
	"cuelang.org/go/cue/literal"
	"cuelang.org/go/cue/token"

	"berth.dev/berth/bundles/internal/cueval"
	"berth.dev/berth/internal/nearest"
	"berth.dev/berth/internal/redact"
	"berth.dev/berth/object"
)

// variables are the runtime values of one cluster.
type variables struct {
	values map[string]string
	// secrets are the values that came from Secrets.
	secrets []string
	// unknown names variables that a cluster would set, when no cluster was queried.
	unknown []string
}

// An attribute is @timoni(runtime:KIND:VARIABLE) on a field.
type attribute struct {
	kind, variable string
	field          *ast.Field
}

func (a attribute) origin() object.Origin {
	return cueval.OriginAt(a.field.Pos())
}

func attributesIn(syntax *ast.File) []attribute {
	var found []attribute
	ast.Walk(syntax, nil, func(node ast.Node) {
		field, ok := node.(*ast.Field)
		if !ok {
			return
		}
		for _, candidate := range field.Attrs {
			key, body := candidate.Split()
			if parts := strings.Split(body, ":"); key == "timoni" && len(parts) == 3 && parts[0] == "runtime" {
				found = append(found, attribute{kind: parts[1], variable: parts[2], field: field})
				return
			}
		}
	})
	return found
}

// inject replaces the whole expression of each field whose variable is set.
func inject(syntax *ast.File, given variables) error {
	var errs []error
	replaced := map[ast.Node]ast.Expr{}
	replace := func(field *ast.Field, value ast.Expr) {
		replaced[field.Value], field.Value = value, value
	}
	for _, marked := range attributesIn(syntax) {
		text, set := given.values[marked.variable]
		if slices.Contains(given.unknown, marked.variable) {
			replace(marked.field, ast.NewIdent("_"))
			continue
		}
		if !set {
			continue
		}
		value, err := marked.literal(text)
		if err != nil {
			errs = append(errs, &object.InputError{Origin: marked.origin(), Err: err})
			continue
		}
		value.ValuePos = marked.field.Value.Pos()
		replace(marked.field, value)
	}
	// The parser has tied each reference to the expression of its field.
	ast.Walk(syntax, nil, func(node ast.Node) {
		if reference, ok := node.(*ast.Ident); ok && replaced[reference.Node] != nil {
			reference.Node = replaced[reference.Node]
		}
	})
	return errors.Join(errs...)
}

// literal never quotes text in an error: it may be secret.
func (a attribute) literal(text string) (*ast.BasicLit, error) {
	switch a.kind {
	case "string":
		return ast.NewString(text), nil
	case "bool":
		if text != "true" && text != "false" {
			return nil, fmt.Errorf("the runtime value %s is not a bool; set it to true or false", a.variable)
		}
		return ast.NewBool(text == "true"), nil
	case "number":
		var number literal.NumInfo
		if literal.ParseNum(text, &number) != nil {
			return nil, fmt.Errorf("the runtime value %s is not a number; set it to one, or ask for a string", a.variable)
		}
		if number.IsInt() {
			return ast.NewLit(token.INT, text), nil
		}
		return ast.NewLit(token.FLOAT, text), nil
	}
	return nil, fmt.Errorf("unknown type %q in @timoni(runtime:...); use string, number or bool", a.kind)
}

// secretsFrom returns the values of env that the files use, and whose variable
// looks secret.
func (s fileSet) secretsFrom(env map[string]string) []string {
	var secrets []string
	for _, marked := range s.attributes {
		if value := env[marked.variable]; value != "" && redact.LooksSecret(marked.variable) {
			secrets = append(secrets, value)
		}
	}
	return secrets
}

// explain describes why the files are not concrete. Where runtime values are
// missing it names those, not every field that is computed from them.
func (s fileSet) explain(err error, given variables, secrets []string) error {
	problems := cueval.Problems(err)
	var errs []error
	if slices.ContainsFunc(problems, cueval.Problem.Incomplete) {
		errs = s.unset(given)
	}
	someUnset := len(errs) > 0
	for _, problem := range problems {
		if !someUnset || !problem.Incomplete() {
			errs = append(errs, s.explainer(secrets).Describe(problem))
		}
	}
	return cueval.Join(errs)
}

// unset reports the variables that are not set, and whose field has no default.
func (s fileSet) unset(given variables) []error {
	var errs []error
	for _, marked := range s.attributes {
		if _, set := given.values[marked.variable]; set || !lacksDefault(marked.field.Value) {
			continue
		}
		var hint string
		if similar := nearest.Name(marked.variable, slices.Collect(maps.Keys(given.values))); similar != "" {
			hint = fmt.Sprintf(" (did you mean %q?)", similar)
		}
		errs = append(errs, cueval.Errorf(marked.origin(), "the runtime value %s %w%s", marked.variable, ErrUnset, hint))
	}
	return errs
}

// lacksDefault reports whether an expression is a type or a constraint with no default.
func lacksDefault(expr ast.Expr) bool {
	switch expr := expr.(type) {
	case *ast.Ident:
		return slices.Contains([]string{"string", "int", "uint", "float", "number", "bool", "_"}, expr.Name) || strings.HasPrefix(expr.Name, "#")
	case *ast.UnaryExpr:
		return expr.Op != token.MUL && expr.Op != token.SUB && expr.Op != token.NOT
	case *ast.BinaryExpr:
		if expr.Op == token.OR {
			return !hasDefault(expr)
		}
		return expr.Op == token.AND && lacksDefault(expr.X)
	}
	return false
}

func hasDefault(expr ast.Expr) bool {
	switch expr := expr.(type) {
	case *ast.UnaryExpr:
		return expr.Op == token.MUL
	case *ast.BinaryExpr:
		return hasDefault(expr.X) || hasDefault(expr.Y)
	}
	return false
}
