package module

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"cuelang.org/go/cue"
	"cuelang.org/go/cue/ast"
	"cuelang.org/go/cue/parser"
	"cuelang.org/go/cue/token"

	"berth.dev/berth/object"
)

// originInModule names a file of the module by the path or URL that the user
// gave, not by its place in the cache.
func (e *evaluation) originInModule(position token.Pos) object.Origin {
	file, err := filepath.Rel(e.root, position.Filename())
	if err != nil || !filepath.IsLocal(file) {
		return object.Origin{File: position.Filename(), Line: position.Line()}
	}
	base := strings.TrimSuffix(strings.TrimPrefix(e.request.URL, "file://"), "/")
	return object.Origin{File: strings.TrimPrefix(base+"/"+filepath.ToSlash(file), "./"), Line: position.Line()}
}

// publicText returns a file of the module, unless it is the one that the user's
// values replace.
func (l location) publicText(file string) string {
	if file == l.valuesFile() {
		return ""
	}
	text, _ := os.ReadFile(file)
	return string(text)
}

// declares reports whether position is on a line that declares field.
func (l location) declares(position token.Pos, field cue.Selector) bool {
	lines := strings.Split(l.publicText(position.Filename()), "\n")
	if position.Line() < 1 || position.Line() > len(lines) {
		return false
	}
	return strings.Contains(strings.NewReplacer("?:", ":", "!:", ":").Replace(lines[position.Line()-1]), field.String()+":")
}

// pathAt returns the path, below values, of what stands at a position in the
// text of the merged values.
func pathAt(text string, position token.Pos) []cue.Selector {
	file, err := parser.ParseFile("", text)
	if err != nil {
		return nil
	}
	holds := func(node ast.Node) bool {
		return node.Pos().Offset() <= position.Offset() && position.Offset() < node.End().Offset()
	}
	var path []cue.Selector
	ast.Walk(file, func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.Field:
			if name, _, err := ast.LabelName(node.Label); err == nil && holds(node) {
				path = append(path, cue.Str(name))
			}
		case *ast.ListLit:
			if index := slices.IndexFunc(node.Elts, func(item ast.Expr) bool { return holds(item) }); index >= 0 {
				path = append(path, cue.Index(index))
			}
		}
		return true
	}, nil)
	return path[min(1, len(path)):]
}
