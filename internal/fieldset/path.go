package fieldset

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Path leads to a field by map keys and list indexes.
type Path []string

// Within reports whether p is the field at parent, or lies beneath it.
func (p Path) Within(parent Path) bool {
	return len(p) >= len(parent) && slices.Equal(p[:len(parent)], parent)
}

// ParsePointer reads a JSON pointer (RFC 6901).
func ParsePointer(pointer string) (Path, error) {
	if !strings.HasPrefix(pointer, "/") || pointer == "/" {
		return nil, fmt.Errorf("%q is not a JSON pointer to a field, such as /spec/replicas", pointer)
	}
	path := Path(strings.Split(pointer[1:], "/"))
	unescape := strings.NewReplacer("~1", "/", "~0", "~")
	for i, step := range path {
		path[i] = unescape.Replace(step)
	}
	return path, nil
}

// Get returns the value at the path.
func (p Path) Get(value any) (any, bool) {
	for _, step := range p {
		found := false
		switch parent := value.(type) {
		case map[string]any:
			value, found = parent[step]
		case []any:
			var i int
			if i, found = index(parent, step); found {
				value = parent[i]
			}
		}
		if !found {
			return nil, false
		}
	}
	return value, true
}

// Set puts a value at the path, if its parent is there. Nil removes a map's field.
func (p Path) Set(root map[string]any, value any) {
	parent, _ := p[:len(p)-1].Get(root)
	key := p[len(p)-1]
	switch parent := parent.(type) {
	case map[string]any:
		if parent[key] = value; value == nil {
			delete(parent, key)
		}
	case []any:
		if i, ok := index(parent, key); ok && value != nil {
			parent[i] = value
		}
	}
}

func index(list []any, step string) (int, bool) {
	i, err := strconv.Atoi(step)
	return i, err == nil && i >= 0 && i < len(list)
}

// Counterpart turns a path in one form of an object into the path in another,
// whose lists may hold further items, such as an injected container. Items that
// have a name are matched by it. It reports false if an item is missing.
func (p Path) Counterpart(from, to any) (Path, bool) {
	other := slices.Clone(p)
	for depth, step := range p {
		source, isList := from.([]any)
		target, _ := to.([]any)
		from, _ = Path{step}.Get(from)
		if name, named := (Path{"name"}).Get(from); isList && named && !hasDuplicateName(source, name) {
			other[depth] = strconv.Itoa(slices.IndexFunc(target, isNamed(name)))
		}
		var found bool
		if to, found = other[depth : depth+1].Get(to); isList && !found {
			return nil, false
		}
	}
	return other, true
}

func isNamed(name any) func(any) bool {
	return func(item any) bool { return hasKeys(item, map[string]any{"name": name}) }
}

func hasDuplicateName(list []any, name any) bool {
	first := slices.IndexFunc(list, isNamed(name))
	return slices.ContainsFunc(list[first+1:], isNamed(name))
}

// Text returns the string at a path, or "".
func Text(obj *unstructured.Unstructured, path ...string) string {
	value, _, _ := unstructured.NestedString(obj.Object, path...)
	return value
}
