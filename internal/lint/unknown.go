package lint

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strconv"

	"k8s.io/client-go/kubernetes/scheme"

	"berth.dev/berth/internal/lint/errlist"
	"berth.dev/berth/object"
)

// CheckFields reports the fields that built-in kinds, and the metadata of any
// kind, do not have in the Kubernetes version that berth was built with. It is for
// when there is no cluster to ask: a newer one may know more fields.
func CheckFields(objects []object.Object) error {
	var errs []error
	for _, obj := range objects {
		e := explainer{obj, schemaOf(obj, nil)}
		var root []string
		if !scheme.Scheme.Recognizes(obj.GroupVersionKind()) {
			root = []string{"metadata"}
		}
		for _, found := range e.unknownFields(valueAt(obj.Object, root...), e.schema.at(root), root) {
			errs = append(errs, fieldError(obj, found.path, "%s", found.text))
		}
	}
	return errlist.Join(errs)
}

func (e explainer) unknownFields(value any, s fieldSchema, path []string) []problem {
	if s.goType == nil || reflect.PointerTo(s.goType).Implements(reflect.TypeFor[json.Unmarshaler]()) {
		return nil
	}
	var problems []problem
	switch value := value.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			if child := s.child(key); child.goType != nil {
				problems = append(problems, e.unknownFields(value[key], child, extend(path, key))...)
			} else if s.goType.Kind() == reflect.Struct {
				problems = append(problems, e.unknownField(extend(path, key)))
			}
		}
	case []any:
		for i, item := range value {
			problems = append(problems, e.unknownFields(item, s.child(strconv.Itoa(i)), extend(path, strconv.Itoa(i)))...)
		}
	}
	return problems
}
