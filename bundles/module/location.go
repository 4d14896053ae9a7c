package module

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"cuelang.org/go/cue"
	"cuelang.org/go/cue/ast"
	"cuelang.org/go/cue/load"
	"cuelang.org/go/cue/parser"
	"cuelang.org/go/cue/token"

	"berth.dev/berth/bundles/internal/cueval"
	"berth.dev/berth/bundles/oci"
	"berth.dev/berth/object"
)

// location identifies what a program is compiled from.
type location struct {
	root, pkg string
	debug     bool
}

func locate(root string, request Request) (location, error) {
	where := location{root: root, pkg: cmp.Or(request.Package, "main")}
	origin := object.Origin{File: request.URL}
	if info, err := os.Stat(root); err != nil || !info.IsDir() {
		return where, cueval.Errorf(origin, "no such directory; a module is a directory or an oci:// URL")
	}
	if !filepath.IsLocal(where.pkg) {
		return where, cueval.Errorf(origin, "package %q is outside the module; name one of its directories", where.pkg)
	}
	where.debug = request.Debug && exists(filepath.Join(where.dir(), "debug_values.cue"))
	needed := []string{filepath.Join(root, "cue.mod", "module.cue"), where.valuesFile()}
	if i := slices.IndexFunc(needed, func(file string) bool { return !exists(file) }); i >= 0 {
		missing, _ := filepath.Rel(root, needed[i])
		return where, cueval.Errorf(origin, "%w: %s is missing", oci.ErrNotAModule, missing)
	}
	return where, nil
}

func (l location) dir() string {
	if l.pkg == "main" {
		return l.root
	}
	return filepath.Join(l.root, l.pkg)
}

func (l location) valuesFile() string {
	if l.debug {
		return filepath.Join(l.dir(), "debug_values.cue")
	}
	return filepath.Join(l.dir(), "values.cue")
}

func exists(file string) bool {
	_, err := os.Stat(file)
	return err == nil
}

func (l location) packageClause() string {
	if l.debug {
		return "@if(debug)\npackage " + l.pkg + "\n"
	}
	return "package " + l.pkg + "\n"
}

func (l location) config(given tags, values string) *load.Config {
	constant := func(text string) load.TagVar {
		return load.TagVar{Func: func() (ast.Expr, error) { return ast.NewString(text), nil }}
	}
	config := &load.Config{
		AcceptLegacyModules: true,
		ModuleRoot:          l.root,
		Dir:                 l.dir(),
		Package:             l.pkg,
		Tags:                []string{"name=" + given.name, "namespace=" + given.namespace},
		TagVars: map[string]load.TagVar{
			"moduleVersion": constant(given.moduleVersion),
			"kubeVersion":   constant(given.kubeVersion),
		},
		Overlay: map[string]load.Source{filepath.Join(l.dir(), "timoni.schema.cue"): load.FromString(l.packageClause() + schema)},
	}
	if l.debug {
		config.Tags = append(config.Tags, "debug")
	}
	if values != "" {
		config.Overlay[l.valuesFile()] = load.FromString(l.packageClause() + values)
	}
	return config
}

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
