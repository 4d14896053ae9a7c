package module

import (
	"errors"
	"slices"

	"cuelang.org/go/cue"
	"cuelang.org/go/cue/ast"
	"cuelang.org/go/cue/literal"
	"cuelang.org/go/cue/parser"

	"berth.dev/berth/bundles/internal/cueval"
)

// MaskValues returns an instance's Values with *** in place of every value that
// is, holds or is part of one of secrets, plain or in base64, and of every value
// under a name that looks secret. Pass the decoded values of the instance's
// Secrets, and its Secrets field.
func MaskValues(values string, secrets []string) (string, error) {
	syntax, err := parser.ParseFile("values", values)
	if err != nil {
		// The parser's message may quote a value.
		return "", errors.New("the stored values are not valid CUE; apply the instance again to rewrite them")
	}
	return cueval.Mask(syntax, secrets, 0)
}

// markedSecrets returns the strings that the user, or the schema that values
// has been unified with, marks with @secret().
func (e *evaluation) markedSecrets(values cue.Value) []string {
	secrets := cueval.MarkedIn(values)
	for _, given := range e.layers {
		if given.marked {
			secrets = append(secrets, cueval.MarkedIn(given.values)...)
		}
	}
	return secrets
}

// givenSecrets returns the request's secrets, and those of the user's values
// that are marked or under a name that looks secret.
func (e *evaluation) givenSecrets() []string {
	secrets := slices.Clone(e.request.Secrets)
	for _, given := range e.layers[min(1, len(e.layers)):] {
		secrets = append(secrets, cueval.SecretsIn(given.values)...)
	}
	return secrets
}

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
