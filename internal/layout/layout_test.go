// Package layout holds the module to its rules on what may depend on what.
package layout

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"testing"
)

const module = "berth.dev/berth/"

// sources returns the product's files by directory, tests aside.
func sources(t *testing.T) map[string][]*ast.File {
	t.Helper()
	root, files := os.DirFS("../.."), map[string][]*ast.File{}
	err := fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && name != "." && (strings.HasPrefix(entry.Name(), ".") || entry.Name() == "testdata") && entry.IsDir() {
			return fs.SkipDir
		}
		if err != nil || !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), "../../"+name, nil, parser.SkipObjectResolution)
		files[path.Dir(name)] = append(files[path.Dir(name)], file)
		return err
	})
	if err != nil || len(files["apply"]) == 0 {
		t.Fatalf("reading the sources: %v", err)
	}
	return files
}

// ownImports maps the names under which a file imports the module's packages to their directories.
func ownImports(file *ast.File) map[string]string {
	imports := map[string]string{}
	for _, spec := range file.Imports {
		if dir, own := strings.CutPrefix(strings.Trim(spec.Path.Value, `"`), module); own && spec.Name != nil {
			imports[spec.Name.Name] = dir
		} else if own {
			imports[path.Base(dir)] = dir
		}
	}
	return imports
}

func within(dir string, trees ...string) bool {
	return slices.ContainsFunc(trees, func(tree string) bool { return strings.HasPrefix(dir+"/", tree+"/") })
}

func isInternal(dir string) bool { return slices.Contains(strings.Split(dir, "/"), "internal") }

// trailsTo lists the chains of imports that lead from a package into barred trees.
func trailsTo(files map[string][]*ast.File, from string, barred []string) (trails []string) {
	seen := map[string]bool{}
	var visit func(dir, trail string)
	visit = func(dir, trail string) {
		if within(dir, barred...) {
			trails = append(trails, trail)
		} else if !seen[dir] {
			seen[dir] = true
			for _, file := range files[dir] {
				for _, imported := range ownImports(file) {
					visit(imported, trail+" → "+imported)
				}
			}
		}
	}
	visit(from, from)
	return trails
}

func TestDataGoesOneWay(t *testing.T) {
	files := sources(t)
	for tree, barred := range map[string][]string{
		"object":           {"apply", "bundles", "health", "inventory", "internal/report", "e2e"},
		"bundles":          {"apply", "health", "inventory", "internal/report", "e2e"},
		"health":           {"apply", "bundles", "inventory", "internal/report", "internal/cluster", "e2e"},
		"inventory":        {"apply", "bundles", "health", "internal/report", "e2e"},
		"apply":            {"bundles", "internal/report", "e2e"},
		"internal/cluster": {"internal/redact"},
		"cmd":              {"e2e", "docs"},
	} {
		for dir, inDir := range files {
			// A library's own tools, which nothing can import, may use the others.
			// Package fleet joins bundles to apply, and nothing else in apply may import it.
			if within(dir, tree) && dir != "apply/fleet" && (tree == "cmd" || inDir[0].Name.Name != "main") {
				for _, trail := range trailsTo(files, dir, barred) {
					t.Errorf("%s must not import this: %s", tree, trail)
				}
			}
		}
	}
}

// leaks lists the internal names that a file's exported declarations show.
func leaks(file *ast.File) (found []string) {
	imports := ownImports(file)
	ast.FileExports(file)
	ast.Inspect(file, func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.BlockStmt:
			return false
		case *ast.FuncDecl:
			return node.Recv == nil || hasExportedReceiver(node)
		case *ast.SelectorExpr:
			if pkg, ok := node.X.(*ast.Ident); ok && isInternal(imports[pkg.Name]) {
				found = append(found, pkg.Name+"."+node.Sel.Name)
			}
		}
		return true
	})
	return found
}

func hasExportedReceiver(method *ast.FuncDecl) bool {
	for node := range ast.Preorder(method.Recv.List[0].Type) {
		if name, ok := node.(*ast.Ident); ok {
			return name.IsExported()
		}
	}
	return false
}

func TestNoSignatureComesFromAnInternalPackage(t *testing.T) {
	for dir, files := range sources(t) {
		if !within(dir, "apply", "bundles", "health", "inventory", "object") || isInternal(dir) {
			continue
		}
		for _, file := range files {
			if found := leaks(file); len(found) > 0 {
				t.Errorf("%s exposes %v", dir, found)
			}
		}
	}
}

func TestALeakIsFound(t *testing.T) {
	file, err := parser.ParseFile(token.NewFileSet(), "", `package p
import "`+module+`internal/x"
type T struct { Field x.A; hidden x.Hidden }
func (*T) Method(x.B) { x.Hidden() }
func (hidden) Method(x.Hidden) {}
func Function() []x.C
var Variable = x.D`, 0)
	if err != nil {
		t.Fatal(err)
	}
	if found := leaks(file); !slices.Equal(found, []string{"x.A", "x.B", "x.C", "x.D"}) {
		t.Errorf("found %v", found)
	}
}
