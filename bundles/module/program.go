package module

import (
	_ "embed"
	"fmt"
	"strings"
	"sync/atomic"

	"cuelang.org/go/cue"
	"cuelang.org/go/cue/ast"
	"cuelang.org/go/cue/build"
	"cuelang.org/go/cue/cuecontext"
	"cuelang.org/go/cue/load"
	"cuelang.org/go/cue/parser"

	"berth.dev/berth/bundles/internal/cueval"
)

//go:embed schema.cue
var schema string

// A program is a module with its imports parsed, which hold the schemas and
// templates. Tags and values reach only the module's own package, which is small,
// so that alone is read again for each instance.
type program struct {
	location
	name   string
	loaded *build.Instance
	// unused is the context that the imports were checked in, until it is taken.
	unused atomic.Pointer[cue.Context]
}

// tags are the values that a module receives through @tag.
type tags struct {
	name, namespace, moduleVersion, kubeVersion string
}

func compile(where location) (*program, error) {
	explainer := cueval.Explainer{File: where.root, Public: where.publicText}
	loaded := load.Instances(nil, where.config(tags{}, ""))[0]
	if loaded.Err != nil {
		err := explainer.Explain(loaded.Err)
		if strings.Contains(err.Error(), "no tag for") {
			err = fmt.Errorf("%w; a module needs fields with @tag(name) and @tag(namespace)", err)
		}
		return nil, withMissingSchemas(err, loaded.Err)
	}
	compiled := &program{location: where, name: loaded.Module, loaded: loaded}
	if loaded.ModuleFile != nil {
		compiled.name = loaded.ModuleFile.Module
	}
	if err := compiled.checkImports(); err != nil {
		return nil, explainer.Explain(err)
	}
	return compiled, nil
}

// checkImports builds a file that names every import and evaluates none, as CUE
// has no call that only compiles. CUE stores a compile error in the import itself,
// so this must happen before the concurrent builds begin.
func (p *program) checkImports() error {
	var imports, uses strings.Builder
	for i, imported := range p.loaded.Imports {
		fmt.Fprintf(&imports, "import p%d %q\n", i, imported.ImportPath)
		fmt.Fprintf(&uses, "p%d\n", i)
	}
	file, err := parser.ParseFile("imports", imports.String()+"if false {\n"+uses.String()+"}")
	if err != nil {
		return err
	}
	context := cuecontext.New()
	p.unused.Store(context)
	return context.BuildInstance(cueval.Link([]*ast.File{file}, p.loaded.Imports)).Err()
}

// newContext returns a context for one instance. A context keeps all that was
// ever built in it, which is tens of MiB for each instance of a large module.
func (p *program) newContext() *cue.Context {
	if context := p.unused.Swap(nil); context != nil {
		return context
	}
	return cuecontext.New()
}

// evaluate returns the module's package. Unless it is empty, values replaces
// the text of the module's values file.
func (p *program) evaluate(context *cue.Context, given tags, values string) (cue.Value, error) {
	config := p.config(given, values)
	config.SkipImports = true
	own := load.Instances(nil, config)[0]
	if own.Err != nil {
		return cue.Value{}, own.Err
	}
	linked := cueval.Link(own.Files, p.loaded.Imports)
	linked.PkgName, linked.ImportPath = p.loaded.PkgName, p.loaded.ImportPath
	linked.Root, linked.Dir = p.loaded.Root, p.loaded.Dir
	linked.Module, linked.ModuleFile = p.loaded.Module, p.loaded.ModuleFile
	linked.CanonicalImportPath = p.loaded.CanonicalImportPath
	return context.BuildInstance(linked), nil
}
