// Package lint normalizes desired objects for server-side apply, validates them
// as far as that needs no cluster, and maps the API server's errors to the user's
// files and lines. It does no I/O.
package lint

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"berth.dev/berth/internal/lint/errlist"
	"berth.dev/berth/object"
)

// Clean returns objs as they should be sent: without what the server sets,
// without null maps, and with a Secret's stringData folded into data. It reports
// all validation errors together, each as an [*object.InputError].
//
// objs are left as they are. Each result has its own top-level map and
// metadata, and shares whatever else was not changed.
func Clean(objs []object.Object) ([]object.Object, error) {
	cleaned := make([]object.Object, len(objs))
	var errs []error
	for i, obj := range objs {
		c := newCleaner(obj)
		c.stripServerFields()
		if c.checkDecrypted() {
			c.checkNames()
			c.cleanData()
			c.dropNulls()
			c.checkListKeys()
			c.checkSize()
		}
		cleaned[i], errs = c.Object, append(errs, c.errs...)
	}
	if len(errs) > 0 {
		return nil, errlist.Join(errs)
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
			errs = append(errs, fieldError(obj, nil, "already defined at %s; remove or rename one", origin))
		} else if ref.Name != "" {
			first[ref] = obj.Origin
		}
	}
	return errlist.Join(errs)
}

// cleaner cleans one object. It copies each map before it changes it.
type cleaner struct {
	object.Object

	// fields is the object's content, and kind its "Kind.group".
	fields  map[string]any
	kind    string
	builtIn bool
	errs    []error
}

func newCleaner(obj object.Object) *cleaner {
	fields := maps.Clone(obj.Object)
	if metadata, ok := fields["metadata"].(map[string]any); ok {
		fields["metadata"] = maps.Clone(metadata)
	}
	obj.Unstructured = &unstructured.Unstructured{Object: fields}
	kind := obj.GroupVersionKind().GroupKind()
	_, builtIn := ClusterScoped(kind)
	return &cleaner{Object: obj, fields: fields, kind: kind.String(), builtIn: builtIn}
}

func (c *cleaner) fail(path []string, format string, args ...any) {
	c.errs = append(c.errs, fieldError(c.Object, path, format, args...))
}

func (c *cleaner) get(path ...string) any { return valueAt(c.fields, path...) }

// remove deletes keys from the map at path, and reports whether that emptied it.
func (c *cleaner) remove(path []string, keys ...string) (emptied bool) {
	fields, _ := c.get(path...).(map[string]any)
	if !slices.ContainsFunc(keys, func(key string) bool { _, ok := fields[key]; return ok }) {
		return false
	}
	fields = c.fields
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
