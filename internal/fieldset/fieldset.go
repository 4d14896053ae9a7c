// Package fieldset reads an object through its managedFields: which fields a
// manager has applied, and what they hold now.
package fieldset

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"hash"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	kjson "sigs.k8s.io/json"
)

// Hash sums up the fields that a manager has applied, with their live values,
// leaving out those within the ignored paths. It changes when someone takes
// one of them, and also when someone changes one without taking it, as an
// apply of a Secret's stringData does.
func Hash(obj *unstructured.Unstructured, manager string, ignored []Path) string {
	sum := sha256.New()
	encoder := json.NewEncoder(sum)
	walk(applied(obj, manager), obj.Object, nil, func(path Path, value any) {
		if !slices.ContainsFunc(ignored, path.Within) {
			// Both came from JSON, so they encode.
			_, _ = encoder.Encode(path), encoder.Encode(value)
		}
	})
	return Short(sum)
}

// Short returns 96 bits of a hash as text.
func Short(sum hash.Hash) string { return base64.RawURLEncoding.EncodeToString(sum.Sum(nil)[:12]) }

// Owns reports whether a manager has applied the field at path, a part of it,
// or an atomic value that holds it.
func Owns(obj *unstructured.Unstructured, manager string, path Path) bool {
	owns := false
	walk(applied(obj, manager), obj.Object, nil, func(owned Path, _ any) {
		owns = owns || owned.Within(path) || path.Within(owned)
	})
	return owns
}

// Keep returns what a manager must apply at path to leave it as it is, or nil
// for nothing. That is its own part of the value, which the server would remove
// if it were left out, or all of a value that cannot be applied in parts.
func Keep(obj *unstructured.Unstructured, manager string, path Path) any {
	whole, _ := path.Get(obj.Object)
	for write := range Writes(obj) {
		// A list that a set names with no items is one value.
		set, value, _ := followPath(write.fields, obj.Object, path[:len(path)-1])
		if _, isList := value.([]any); isList && len(set) == 0 {
			return runtime.DeepCopyJSONValue(whole)
		}
	}
	if set, _, rest := followPath(applied(obj, manager), obj.Object, path); set != nil && len(rest) == 0 {
		return extract(set, whole)
	}
	return nil
}

// followPath follows a path through a field set as far as the set goes.
func followPath(set map[string]any, value any, path Path) (map[string]any, any, Path) {
	if len(path) > 0 {
		for element, children := range set {
			if step, child := resolve(element, value); step == path[0] {
				children, _ := children.(map[string]any)
				return followPath(children, child, path[1:])
			}
		}
	}
	return set, value, path
}

// extract returns a copy of the part of a value that a field set lists.
func extract(set map[string]any, value any) any {
	if len(set) == 0 {
		return runtime.DeepCopyJSONValue(value)
	}
	parts := map[string]any{}
	for element, children := range set {
		if step, child := resolve(element, value); element != "." && child != nil {
			children, _ := children.(map[string]any)
			parts[step] = extract(children, child)
		}
	}
	list, isList := value.([]any)
	if !isList {
		return parts
	}
	items := []any{}
	for i := range list {
		if item, ok := parts[strconv.Itoa(i)]; ok {
			items = append(items, item)
		}
	}
	return items
}

func applied(obj *unstructured.Unstructured, manager string) map[string]any {
	for write := range Writes(obj) {
		if write.Manager == manager && write.applied && write.Subresource == "" {
			return write.fields
		}
	}
	return nil
}

// walk calls visit for each leaf of a FieldsV1 set, in a fixed order.
func walk(set map[string]any, value any, path Path, visit func(Path, any)) {
	for _, element := range slices.Sorted(maps.Keys(set)) {
		if element == "." {
			continue
		}
		step, child := resolve(element, value)
		if children, _ := set[element].(map[string]any); len(children) > 0 {
			walk(children, child, append(path, step), visit)
		} else {
			visit(append(path, step), child)
		}
	}
}

// resolve follows one element of a field set: "f:" and a field's name, "k:" and
// the keys of a list item, or "v:" and the value of one.
func resolve(element string, value any) (step string, child any) {
	kind, spec, _ := strings.Cut(element, ":")
	if kind == "f" {
		fields, _ := value.(map[string]any)
		return spec, fields[spec]
	}
	var wanted any
	_ = kjson.UnmarshalCaseSensitivePreserveInts([]byte(spec), &wanted)
	list, _ := value.([]any)
	for i, candidate := range list {
		if kind == "k" && hasKeys(candidate, wanted) || kind == "v" && reflect.DeepEqual(candidate, wanted) {
			return strconv.Itoa(i), candidate
		}
	}
	// If the item is not found, the whole list is used, so that a change to it is never missed.
	return element, value
}

func hasKeys(item, keys any) bool {
	fields, _ := item.(map[string]any)
	wanted, _ := keys.(map[string]any)
	for key, value := range wanted {
		if !reflect.DeepEqual(fields[key], value) {
			return false
		}
	}
	return true
}

// Extract returns a manifest of the fields that the chosen writes have set. An
// object that has no managedFields is returned whole.
func Extract(obj *unstructured.Unstructured, chosen func(Write) bool) *unstructured.Unstructured {
	set := map[string]any{}
	for write := range Writes(obj) {
		// An empty set would stand for the whole object.
		set["."] = nil
		if chosen(write) {
			merge(set, write.fields)
		}
	}
	content, _ := extract(set, obj.Object).(map[string]any)
	manifest := &unstructured.Unstructured{Object: content}
	manifest.SetGroupVersionKind(obj.GroupVersionKind())
	manifest.SetNamespace(obj.GetNamespace())
	manifest.SetName(obj.GetName())
	return manifest
}

// merge adds one field set to another, which shares no map with it afterwards.
func merge(into, from map[string]any) {
	for element, children := range from {
		own, ok := into[element].(map[string]any)
		if !ok {
			own = map[string]any{}
			into[element] = own
		}
		children, _ := children.(map[string]any)
		merge(own, children)
	}
}
