// Package lint makes desired objects fit for server-side apply, finds the
// mistakes that need no cluster to find, and puts a cluster's refusals in terms
// of the user's files. It does no I/O.
package lint

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"berth.dev/berth/internal/lint/mistakes"
	"berth.dev/berth/object"
)

// Clean returns objs as they should be sent: without what the server sets,
// without null maps, and with a Secret's stringData folded into data. It reports
// all mistakes together, each as an [*object.InputError].
//
// objs are left as they are. Each result has its own top-level map and
// metadata, and shares whatever else was not changed.
func Clean(objs []object.Object) ([]object.Object, error) {
	cleaned := make([]object.Object, len(objs))
	var errs []error
	for i, obj := range objs {
		d := newDraft(obj)
		d.stripServerFields()
		if d.checkDecrypted() {
			d.checkNames()
			d.cleanData()
			d.dropNulls()
			d.checkListKeys()
			d.checkSize()
		}
		cleaned[i], errs = d.Object, append(errs, d.errs...)
	}
	if len(errs) > 0 {
		return nil, mistakes.Join(errs)
	}
	return cleaned, nil
}

// Duplicates reports each object that is given twice, naming both places. The
// namespaces of objs must be final.
func Duplicates(objs []object.Object) error {
	first := make(map[object.Ref]object.Origin, len(objs))
	var errs []error
	for _, obj := range objs {
		ref := object.RefOf(obj.Unstructured)
		if origin, seen := first[ref]; seen {
			errs = append(errs, mistake(obj, nil, "already defined at %s; remove or rename one", origin))
		} else if ref.Name != "" {
			first[ref] = obj.Origin
		}
	}
	return mistakes.Join(errs)
}

// draft is an object being cleaned. Its maps are copied before they change.
type draft struct {
	object.Object

	// fields is the object's content, and kind its "Kind.group".
	fields  map[string]any
	kind    string
	builtIn bool
	errs    []error
}

func newDraft(obj object.Object) *draft {
	fields := maps.Clone(obj.Object)
	if metadata, ok := fields["metadata"].(map[string]any); ok {
		fields["metadata"] = maps.Clone(metadata)
	}
	obj.Unstructured = &unstructured.Unstructured{Object: fields}
	kind := obj.GroupVersionKind().GroupKind()
	_, builtIn := ClusterScoped(kind)
	return &draft{Object: obj, fields: fields, kind: kind.String(), builtIn: builtIn}
}

func (d *draft) fail(path []string, format string, args ...any) {
	d.errs = append(d.errs, mistake(d.Object, path, format, args...))
}

func (d *draft) get(path ...string) any { return valueAt(d.fields, path...) }

// remove deletes keys from the map at path, and reports whether that emptied it.
func (d *draft) remove(path []string, keys ...string) (emptied bool) {
	fields, _ := d.get(path...).(map[string]any)
	if !slices.ContainsFunc(keys, func(key string) bool { _, ok := fields[key]; return ok }) {
		return false
	}
	fields = d.fields
	for _, step := range path {
		shared, _ := fields[step].(map[string]any)
		own := maps.Clone(shared)
		fields[step], fields = own, own
	}
	for _, key := range keys {
		delete(fields, key)
	}
	return len(fields) == 0
}
