package bundle

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"cuelang.org/go/cue"
	"cuelang.org/go/cue/ast"
	"cuelang.org/go/cue/build"
	"cuelang.org/go/cue/cuecontext"
	"cuelang.org/go/cue/load"

	"berth.dev/berth/bundles/internal/cueval"
	"berth.dev/berth/bundles/internal/secrets"
	"berth.dev/berth/bundles/manifest"
	"berth.dev/berth/internal/userfile"
	"berth.dev/berth/object"
)

// A fileSet is files that are unified. They are kept as bytes, because putting
// runtime values in changes the syntax tree.
type fileSet struct {
	files      []userfile.File
	attributes []attribute
	workdir    string
	// decrypted are the values that sops decrypted.
	decrypted []string
}

func readFiles(ctx context.Context, paths []string, options Options) (fileSet, error) {
	set := fileSet{workdir: options.Workdir}
	var errs []error
	for _, path := range paths {
		read, decrypted, err := cueval.Read(ctx, path, options.Stdin)
		set.decrypted = append(set.decrypted, decrypted...)
		if err == nil {
			err = checkNotLost(read)
		}
		if err != nil {
			errs = append(errs, err)
			continue
		}
		syntax, err := cueval.Parse(read.Name, read.Data)
		if errs = append(errs, err); err == nil {
			set.files = append(set.files, read)
			set.attributes = append(set.attributes, attributesIn(syntax)...)
		}
	}
	return set, set.redact(errors.Join(errs...))
}

// redact keeps decrypted values out of an error about the files.
func (s fileSet) redact(err error) error {
	return secrets.Of(s.decrypted...).Redact(err)
}

// checkNotLost refuses a file that a failed command has emptied or overwritten.
// Unified with the others, it would silently drop its instances and values.
func checkNotLost(file userfile.File) error {
	text, err := manifest.Text(file.Data)
	if err == nil && !bytes.Contains(text, []byte("bundle")) && !bytes.Contains(text, []byte("runtime")) {
		err = userfile.CheckOutput(text)
	}
	if err != nil {
		return &object.InputError{Origin: object.Origin{File: file.Name}, Err: err}
	}
	return nil
}

// evaluate unifies the files. Errors in their values are left in the result.
func (s fileSet) evaluate(given variables) (cue.Value, error) {
	var trees []*ast.File
	var errs []error
	for rank, source := range s.files {
		syntax, err := cueval.Parse(cueval.Ranked(rank, source.Name), source.Data)
		if err != nil {
			return cue.Value{}, err
		}
		errs = append(errs, inject(syntax, given))
		trees = append(trees, syntax)
	}
	imports, err := s.loadImports(trees)
	if err := errors.Join(append(errs, err)...); err != nil {
		return cue.Value{}, err
	}
	return cuecontext.New().BuildInstance(cueval.Link(trees, imports)), nil
}

// loadImports loads the packages that are not of the standard library.
func (s fileSet) loadImports(trees []*ast.File) ([]*build.Instance, error) {
	var paths []string
	for _, syntax := range trees {
		for spec := range syntax.ImportSpecs() {
			path, _ := strconv.Unquote(spec.Path.Value) // the parser has checked it
			if host, _, _ := strings.Cut(path, "/"); strings.Contains(host, ".") && !slices.Contains(paths, path) {
				paths = append(paths, path)
			}
		}
	}
	if len(paths) == 0 {
		return nil, nil
	}
	// The loader takes the imports of a file more readily than paths by themselves.
	importer := &ast.ImportDecl{}
	for i, path := range paths {
		importer.Specs = append(importer.Specs, ast.NewImport(ast.NewIdent("p"+strconv.Itoa(i)), path))
	}
	name, err := filepath.Abs(filepath.Join(s.workdir, "bundle.imports.cue"))
	if err != nil {
		return nil, err
	}
	loaded := load.Instances([]string{name}, &load.Config{
		Dir:                 s.workdir,
		AcceptLegacyModules: true,
		Overlay:             map[string]load.Source{name: load.FromFile(&ast.File{Filename: name, Decls: []ast.Decl{importer}})},
	})[0]
	if loaded.Err != nil {
		return nil, fmt.Errorf("%w; %w", s.explainer(nil).Explain(loaded.Err), ErrImport)
	}
	return loaded.Imports, nil
}

func (s fileSet) explainer(known []string) cueval.Explainer {
	return cueval.Explainer{File: s.origin(cue.Value{}).File, Secrets: slices.Concat(known, s.decrypted)}
}

// origin returns where value was written, or else the first file.
func (s fileSet) origin(value cue.Value) object.Origin {
	if origin := cueval.OriginOf(value); origin.File != "" || len(s.files) == 0 {
		return origin
	}
	return object.Origin{File: s.files[0].Name}
}
