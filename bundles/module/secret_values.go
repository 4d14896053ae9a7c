package module

import (
	"cuelang.org/go/cue/ast"
	"cuelang.org/go/cue/literal"
	"cuelang.org/go/cue/parser"

	"berth.dev/berth/bundles/internal/cueval"
)

// SecretValues returns the strings in an instance's Values that [MaskValues]
// hides for the names they are under, so that other output can hide them too.
func SecretValues(values string) []string {
	syntax, err := parser.ParseFile("values", values)
	if err != nil {
		return nil
	}
	written := map[*ast.BasicLit]string{}
	ast.Walk(syntax, nil, func(node ast.Node) {
		if scalar, ok := node.(*ast.BasicLit); ok {
			written[scalar] = scalar.Value
		}
	})
	// Mask replaces the literals in place, and its text is not needed.
	_, _ = cueval.Mask(syntax, nil, 0)
	var secrets []string
	for scalar, before := range written {
		if scalar.Value != before {
			text, _ := literal.Unquote(before)
			secrets = append(secrets, text)
		}
	}
	return secrets
}
