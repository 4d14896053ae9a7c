package cueval

import (
	"bytes"
	"context"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"cuelang.org/go/cue/ast"
	"cuelang.org/go/cue/parser"

	"berth.dev/berth/bundles/internal/sops"
	"berth.dev/berth/internal/userfile"
	"berth.dev/berth/object"
)

// Read reads a values, bundle or runtime file, and decrypts it if sops has
// encrypted it. It also returns the values that were encrypted.
func Read(ctx context.Context, path string, stdin io.Reader) (userfile.File, []string, error) {
	file, err := userfile.Read(path, stdin)
	if err != nil {
		return file, nil, err
	}
	plain, err := sops.Decrypt(ctx, file.Name, file.Data)
	var documents [][]byte
	if err == nil {
		documents, err = plain.Documents()
	}
	if err != nil {
		return file, nil, &object.InputError{Origin: object.Origin{File: file.Name}, Err: err}
	}
	if isCUE(file.Name) && sops.IsWholeFile(file.Name, file.Data) {
		plain.Secrets = literalsIn(plain.Data)
	}
	file.Data = bytes.Join(documents, []byte("---\n"))
	return file, plain.Secrets, nil
}

func isCUE(name string) bool {
	extension := strings.ToLower(filepath.Ext(name))
	return extension == ".cue" || extension == ""
}

// literalsIn returns the strings and numbers among the values in CUE text. Of a
// file with a syntax error it returns those that the parser could read.
func literalsIn(text []byte) []string {
	syntax, _ := parser.ParseFile("", text)
	var literals []string
	var visit func(node ast.Node) bool
	visit = func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.ImportDecl:
			return false
		case *ast.Field:
			ast.Walk(node.Value, visit, nil)
			return false
		case *ast.Interpolation:
			for _, part := range node.Elts {
				if between, ok := part.(*ast.BasicLit); ok {
					literals = append(literals, strings.Trim(between.Value, "\"'#\\()"))
				}
			}
		case *ast.BasicLit:
			literals = append(literals, textOf(node))
		}
		return true
	}
	if syntax != nil {
		ast.Walk(syntax, visit, nil)
	}
	return slices.DeleteFunc(literals, func(text string) bool { return text == "" })
}
