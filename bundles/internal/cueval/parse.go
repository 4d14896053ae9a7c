// Package cueval holds the CUE code that modules and bundles share. It parses a
// user's file, and reports errors without showing a secret.
package cueval

import (
	"bytes"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"cuelang.org/go/cue/ast"
	"cuelang.org/go/cue/build"
	"cuelang.org/go/cue/format"
	"cuelang.org/go/cue/parser"
	"cuelang.org/go/cue/token"
	cuejson "cuelang.org/go/encoding/json"
	cueyaml "cuelang.org/go/encoding/yaml"

	"berth.dev/berth/bundles/manifest"
	"berth.dev/berth/internal/userfile"
	"berth.dev/berth/object"
)

// Parse reads a CUE, YAML or JSON file, by the extension of its name. A name
// without one, as standard input and pipes have, means CUE.
func Parse(name string, data []byte) (*ast.File, error) {
	if err := userfile.CheckSize(name, data); err != nil {
		return nil, err
	}
	text, err := textOfFile(name, data)
	if err != nil {
		return nil, err
	}
	var file *ast.File
	switch extension := strings.ToLower(filepath.Ext(name)); extension {
	case ".cue", "":
		file, err = parser.ParseFile(name, text)
	case ".yaml", ".yml":
		file, err = parseYAML(name, text)
	case ".json":
		file, err = parseJSON(name, text)
	default:
		return nil, Errorf(object.Origin{File: name}, "the extension %q is not a known format; name the file .cue, .yaml, .yml or .json", extension)
	}
	if _, placed := errors.AsType[*object.InputError](err); err != nil && !placed {
		return nil, Explainer{File: name}.Explain(err)
	}
	return file, err
}

// AsCUE returns a file that [Parse] has read as CUE text.
func AsCUE(syntax *ast.File, data []byte) ([]byte, error) {
	if isCUE(syntax.Filename) {
		return textOfFile(syntax.Filename, data)
	}
	return format.Node(syntax)
}

// textOfFile drops carriage returns, because even offsets bear on the order in
// which CUE puts fields.
func textOfFile(name string, data []byte) ([]byte, error) {
	text, err := manifest.Text(data)
	if err != nil {
		return nil, &object.InputError{Origin: object.Origin{File: name}, Err: err}
	}
	return bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")), nil
}

func parseJSON(name string, text []byte) (*ast.File, error) {
	expr, err := cuejson.Extract(name, text)
	if err != nil {
		return nil, err
	}
	return fileOf(name, expr), nil
}

func parseYAML(name string, text []byte) (*ast.File, error) {
	// CUE's decoder expands aliases without bound, and reads "password: &abc" as null.
	decoder := manifest.Decoder{AllowRepeatedKeys: true}
	if _, err := decoder.Documents(name, text); err != nil {
		return nil, err
	}
	// YAML also ends a line at these. CUE counts line feeds only, and panics at a
	// line number beyond its count.
	if extra := bytes.Count(text, []byte("\u0085")) + bytes.Count(text, []byte("\u2028")) + bytes.Count(text, []byte("\u2029")); extra > 0 {
		text = slices.Concat(bytes.TrimSuffix(text, []byte("\n")), bytes.Repeat([]byte("\n#"), extra+1))
	}
	file, err := cueyaml.Extract(name, text)
	if err != nil {
		return nil, err
	}
	if len(file.Decls) != 1 {
		return file, nil
	}
	embedded, ok := file.Decls[0].(*ast.EmbedDecl)
	if !ok {
		return file, nil
	}
	stream, ok := embedded.Expr.(*ast.ListLit)
	if !ok {
		return file, nil
	}
	// A stray "---" makes a stream, which comes back as a list of documents.
	documents := slices.DeleteFunc(slices.Clone(stream.Elts), func(document ast.Expr) bool {
		_, filled := document.(*ast.StructLit)
		literal, isLiteral := document.(*ast.BasicLit)
		return !filled && (!isLiteral || literal.Kind == token.NULL)
	})
	if len(documents) != 1 {
		return nil, Errorf(object.Origin{File: name}, "want one YAML mapping, not a list or several documents; give each document a file of its own")
	}
	return fileOf(name, documents[0]), nil
}

func fileOf(name string, expr ast.Expr) *ast.File {
	return &ast.File{Filename: name, Decls: []ast.Decl{&ast.EmbedDecl{Expr: expr}}}
}

// Link fills a new instance with files, and with imports that are loaded
// already. It changes no import, so that many instances can share them.
func Link(files []*ast.File, imports []*build.Instance) *build.Instance {
	instance := build.NewContext().NewInstance("", nil)
	instance.User = true // the files may name any package, or none
	instance.Imports = imports
	for _, file := range files {
		_ = instance.AddSyntax(file) // kept in instance.Err, which building reports
	}
	return instance
}

// Errorf returns an error at a place in the user's input.
func Errorf(origin object.Origin, format string, args ...any) error {
	return &object.InputError{Origin: origin, Err: fmt.Errorf(format, args...)}
}
