package module

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"

	"cuelang.org/go/cue"
	"cuelang.org/go/cue/ast"

	"berth.dev/berth/bundles/internal/cueval"
	"berth.dev/berth/internal/nearest"
	"berth.dev/berth/internal/userfile"
	"berth.dev/berth/object"
)

// A layer is the values of one file or one assignment.
type layer struct {
	values cue.Value
	locate func(path []cue.Selector) object.Origin
	// flag is set for an assignment.
	flag string
	// marked is set if the text has the attribute @secret.
	marked bool
}

func (e *evaluation) mergeValues() error {
	defaults, err := os.ReadFile(e.valuesFile())
	if err != nil {
		return fmt.Errorf("reading the module's values: %w", err)
	}
	var errs []error
	for _, file := range slices.Concat([]ValuesFile{{Name: e.valuesFile(), Data: defaults}}, e.request.Values) {
		read, err := e.readLayer(file)
		if errs = append(errs, err); err == nil {
			e.addLayer(read)
		}
	}
	if err := errors.Join(errs...); err != nil {
		return err
	}
	for _, text := range e.request.Set {
		errs = append(errs, e.assign(setFlag, text))
	}
	for _, text := range e.request.SetString {
		errs = append(errs, e.assign(setStringFlag, text))
	}
	return errors.Join(append(errs, e.checkRealValues())...)
}

// checkRealValues refuses ciphertext, and the mask that "berth inspect values"
// prints. Either would replace a working password.
func (e *evaluation) checkRealValues() error {
	var errs []error
	for path, text := range cueval.Strings(e.merged) {
		if !userfile.IsEncrypted(text) && !userfile.IsMasked(text) {
			continue
		}
		origin := object.Origin{File: e.request.URL}
		if writer, written := e.lastLayerSetting(path); written {
			origin = writer.locate(path)
		}
		// The module's own value may be the mask, as in the settings of a log filter.
		own, _ := cueval.Descend(e.layers[0].values, path)
		if userfile.IsEncrypted(text) {
			errs = append(errs, cueval.Errorf(origin, "%s %w", valueName(path), userfile.ErrEncrypted))
		} else if ownText, _ := own.String(); ownText != text {
			errs = append(errs, cueval.Errorf(origin, "%s %w", valueName(path), userfile.ErrMasked))
		}
	}
	return cueval.Join(errs)
}

func (e *evaluation) addLayer(top layer) {
	e.layers = append(e.layers, top)
	e.merged = e.merge(e.merged, top.values)
}

func (e *evaluation) readLayer(file ValuesFile) (layer, error) {
	syntax, err := cueval.Parse(file.Name, file.Data)
	if err != nil {
		return layer{}, err
	}
	// The order of merged fields follows from file names and offsets, and ends up
	// in checksums. For timoni's order, what is merged is nameless CUE text; the
	// file as written is evaluated only to find line numbers.
	text, err := cueval.AsCUE(syntax, file.Data)
	if err != nil {
		return layer{}, fmt.Errorf("%s: %w", file.Name, err)
	}
	root := e.context.CompileBytes(text)
	written := sync.OnceValue(func() cue.Value { return e.context.BuildFile(syntax) })
	read := layer{values: cueval.At(root, "values"), locate: file.Locate, marked: bytes.Contains(text, []byte("@secret"))}
	if read.locate == nil {
		read.locate = func(path []cue.Selector) object.Origin {
			found, _ := cueval.Descend(cueval.At(written(), "values"), path)
			return cueval.OriginOf(found)
		}
	}
	switch kind := read.values.IncompleteKind(); {
	case root.Err() != nil:
		return layer{}, cueval.Explainer{File: file.Name, Secrets: e.request.Secrets}.Explain(cmp.Or(written().Validate(), root.Err()))
	case !read.values.Exists() && userfile.IsEncrypted(string(text)):
		return layer{}, cueval.Errorf(object.Origin{File: file.Name}, "the file %w", userfile.ErrEncrypted)
	case !read.values.Exists():
		advice := "put the values under it, in YAML and JSON too"
		if misspelt := nearest.Name("values", cueval.Names(root)); misspelt != "" {
			advice = fmt.Sprintf("rename %q", misspelt)
		}
		return layer{}, cueval.Errorf(object.Origin{File: file.Name}, `no top-level field "values"; %s`, advice)
	case kind == cue.NullKind && len(cueval.Names(root)) == 1: // YAML with every value commented out
		read.values = e.context.BuildExpr(ast.NewStruct())
	case kind&cue.StructKind == 0:
		return layer{}, cueval.Errorf(read.locate(nil), "values: want a struct, got %s; indent the values under it", kind)
	}
	return read, nil
}

// merge lays top over base. Structs merge by key, lists by index with the
// length of top, and otherwise top wins, unless it is _.
func (e *evaluation) merge(base, top cue.Value) cue.Value {
	switch kind := top.IncompleteKind(); {
	case !base.Exists():
		return top
	case kind == cue.TopKind:
		return base
	case kind != base.IncompleteKind():
		return top
	case kind == cue.StructKind:
		return e.mergeStructs(base, top)
	case kind == cue.ListKind:
		return e.mergeLists(base, top)
	}
	return top
}

// mergeStructs fills top in field by field, which gives the fields the order
// that timoni gives them. Templates that turn a struct into a list depend on it.
func (e *evaluation) mergeStructs(base, top cue.Value) cue.Value {
	merged := top
	for fields, err := base.Fields(); err == nil && fields.Next(); {
		path, field := cue.MakePath(fields.Selector()), fields.Value()
		if over := top.LookupPath(path); over.Exists() {
			field = e.merge(field, over)
		}
		merged = merged.FillPath(path, field)
	}
	return merged
}

func (e *evaluation) mergeLists(base, top cue.Value) cue.Value {
	items, err := top.List()
	if err != nil {
		return top
	}
	base, _ = base.Default()
	var merged []cue.Value
	for items.Next() {
		merged = append(merged, e.merge(base.LookupPath(cue.MakePath(items.Selector())), items.Value()))
	}
	return e.context.NewList(merged...)
}
