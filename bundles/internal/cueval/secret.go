package cueval

import (
	"encoding/base64"
	"fmt"
	"iter"
	"slices"
	"strings"

	"cuelang.org/go/cue"
	"cuelang.org/go/cue/ast"
	"cuelang.org/go/cue/format"
	"cuelang.org/go/cue/literal"
	"cuelang.org/go/cue/token"

	"berth.dev/berth/internal/redact"
	"berth.dev/berth/internal/userfile"
)

const (
	masked = "***"
	// minSecret is the length below which a secret matches whole values only:
	// inside other text it is more likely a coincidence.
	minSecret = 6
)

// MarkedIn returns the strings in and below the fields of value that have the
// attribute @secret().
func MarkedIn(value cue.Value) []string {
	return appendSecrets(nil, value, false, func(string) bool { return false })
}

// SecretsIn is [MarkedIn] and the strings under a name that looks secret.
func SecretsIn(value cue.Value) []string {
	return appendSecrets(nil, value, false, redact.LooksSecret)
}

func appendSecrets(found []string, value cue.Value, secret bool, suspect func(name string) bool) []string {
	secret = secret || slices.ContainsFunc(value.Attributes(cue.FieldAttr), func(a cue.Attribute) bool { return a.Name() == "secret" })
	value, _ = value.Default()
	switch value.Kind() {
	case cue.ListKind:
		for items, err := value.List(); err == nil && items.Next(); {
			found = appendSecrets(found, items.Value(), secret, suspect)
		}
	case cue.StringKind, cue.BytesKind:
		if text, err := value.Bytes(); secret && err == nil && len(text) > 0 {
			found = append(found, string(text))
		}
	default:
		for fields, err := value.Fields(); err == nil && fields.Next(); {
			found = appendSecrets(found, fields.Value(), secret || suspect(fields.Selector().Unquoted()), suspect)
		}
	}
	return found
}

// Mask prints CUE data with *** for every value that is under a name that looks
// secret, that holds one of secrets, or that one of them holds. The names of
// the first plainLevels levels are not judged.
func Mask(data ast.Node, secrets []string, plainLevels int) (string, error) {
	forms := withEncodings(secrets)
	var mask func(root ast.Node, level int, all bool)
	mask = func(root ast.Node, level int, all bool) {
		ast.Walk(root, func(node ast.Node) bool {
			switch node := node.(type) {
			case *ast.ImportDecl:
				return false
			case *ast.StructLit:
				if level >= plainLevels && isSecretVariable(node.Elts) {
					for _, field := range node.Elts {
						mask(field, level, all || nameOf(field) == "value")
					}
					return false
				}
			case *ast.Field:
				mask(node.Value, level+1, all || level >= plainLevels && redact.LooksSecret(nameOf(node)))
				return false
			case *ast.BasicLit:
				if text := textOf(node); text != "" && (all || overlaps(text, forms)) {
					node.Kind, node.Value = token.STRING, `"`+masked+`"`
				}
			}
			return true
		}, nil)
	}
	mask(data, 0, false)
	text, err := format.Node(data)
	if err != nil {
		return "", fmt.Errorf("printing values: %w", err)
	}
	return string(text), nil
}

// isSecretVariable recognises {name: "DB_PASSWORD", value: "..."}.
func isSecretVariable(fields []ast.Decl) bool {
	return slices.ContainsFunc(fields, func(declaration ast.Decl) bool {
		if nameOf(declaration) != "name" {
			return false
		}
		name, ok := declaration.(*ast.Field).Value.(*ast.BasicLit)
		return ok && redact.LooksSecret(textOf(name))
	})
}

func nameOf(declaration ast.Decl) string {
	field, ok := declaration.(*ast.Field)
	if !ok {
		return ""
	}
	name, _, _ := ast.LabelName(field.Label)
	return name
}

// textOf returns what a string or number says, and "" for a boolean or null.
func textOf(scalar *ast.BasicLit) string {
	if scalar.Kind == token.INT || scalar.Kind == token.FLOAT {
		return scalar.Value
	}
	text, _ := literal.Unquote(scalar.Value)
	return text
}

func withEncodings(secrets []string) []string {
	var forms []string
	for _, secret := range secrets {
		if secret != "" {
			forms = append(forms, secret, base64.StdEncoding.EncodeToString([]byte(secret)))
		}
	}
	return forms
}

func overlaps(text string, secrets []string) bool {
	return slices.ContainsFunc(secrets, func(secret string) bool {
		return text == secret ||
			len(secret) >= minSecret && strings.Contains(text, secret) ||
			len(text) >= minSecret && strings.Contains(secret, text)
	})
}

// Unused returns the secrets that value neither holds nor holds a part of.
func Unused(value cue.Value, secrets []string) []string {
	var texts []string
	if len(secrets) > 0 && value.Exists() {
		ast.Walk(value.Syntax(cue.Final(), cue.Attributes(false)), nil, func(node ast.Node) {
			if scalar, ok := node.(*ast.BasicLit); ok {
				texts = append(texts, textOf(scalar))
			}
		})
	}
	return slices.DeleteFunc(slices.Clone(secrets), func(secret string) bool {
		forms := withEncodings([]string{secret})
		return slices.ContainsFunc(texts, func(text string) bool { return overlaps(text, forms) })
	})
}

// Strings yields the concrete strings in value, each with its path below value.
func Strings(value cue.Value) iter.Seq2[[]cue.Selector, string] {
	return func(yield func([]cue.Selector, string) bool) { yieldStrings(value, nil, yield) }
}

func yieldStrings(value cue.Value, path []cue.Selector, yield func([]cue.Selector, string) bool) bool {
	value, _ = value.Default()
	var children *cue.Iterator
	var err error
	switch value.Kind() {
	case cue.StringKind, cue.BytesKind:
		text, _ := value.Bytes()
		return yield(path, string(text))
	case cue.ListKind:
		children = new(cue.Iterator)
		*children, err = value.List()
	default:
		children, err = value.Fields()
	}
	for err == nil && children.Next() {
		if !yieldStrings(children.Value(), append(slices.Clip(path), children.Selector()), yield) {
			return false
		}
	}
	return true
}

// CheckDecrypted refuses a value that holds sops ciphertext.
func CheckDecrypted(value cue.Value) error {
	for path, text := range Strings(value) {
		if userfile.IsEncrypted(text) {
			found, _ := Descend(value, path)
			return Errorf(OriginOf(found), "%s %w", cue.MakePath(path...), userfile.ErrEncrypted)
		}
	}
	return nil
}
