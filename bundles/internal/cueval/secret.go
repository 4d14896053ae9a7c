package cueval

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"cuelang.org/go/cue"
	"cuelang.org/go/cue/ast"
	"cuelang.org/go/cue/format"
	"cuelang.org/go/cue/literal"
	"cuelang.org/go/cue/token"
)

const (
	masked = "***"
	// minSecret is the length below which a secret matches whole values only:
	// inside other text it is more likely a coincidence.
	minSecret = 6
)

// LooksSecret reports whether a field's name suggests a credential. Names that
// only point at one, such as secretName or tokenFile, do not.
func LooksSecret(name string) bool {
	name = strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, name)
	if strings.HasPrefix(name, "existing") || strings.Contains(name, "pullsecret") || name == "automountserviceaccounttoken" {
		return false
	}
	return name == "pass" || name == "pwd" || slices.ContainsFunc([]string{
		"password", "passwd", "passphrase", "secret", "token", "credential",
		"apikey", "accesskey", "privatekey", "secretkey", "signingkey", "encryptionkey", "licensekey", "tlskey", "sshkey",
		"dsn", "connectionstring", "stringdata",
	}, func(word string) bool { return strings.HasSuffix(strings.TrimSuffix(name, "s"), word) })
}

// Marked reports whether the field at path, or one above it, has the attribute
// @secret().
func Marked(value cue.Value, path []cue.Selector) bool {
	for _, selector := range path {
		value = value.LookupPath(cue.MakePath(selector))
		if attribute := value.Attribute("secret"); attribute.Err() == nil {
			return true
		}
	}
	return false
}

// MarkedIn returns the strings under value that are marked @secret().
func MarkedIn(value cue.Value) []string {
	return stringsWhere(value, func(path []cue.Selector) bool { return Marked(value, path) })
}

// SecretsIn returns the strings under value that are marked @secret(), or that
// sit under a name that looks secret.
func SecretsIn(value cue.Value) []string {
	return stringsWhere(value, func(path []cue.Selector) bool {
		return Marked(value, path) || slices.ContainsFunc(path, func(selector cue.Selector) bool {
			return selector.LabelType() == cue.StringLabel && LooksSecret(selector.Unquoted())
		})
	})
}

func stringsWhere(value cue.Value, wanted func(path []cue.Selector) bool) []string {
	var found []string
	Walk(value, func(path []cue.Selector, scalar cue.Value) {
		if text, err := scalar.Bytes(); err == nil && len(text) > 0 && wanted(path) {
			found = append(found, string(text))
		}
	})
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
				mask(node.Value, level+1, all || level >= plainLevels && LooksSecret(nameOf(node)))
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
		return ok && LooksSecret(textOf(name))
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
