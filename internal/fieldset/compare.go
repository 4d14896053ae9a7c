package fieldset

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Visit calls visit for each field and list item of a value, parents first and in a
// fixed order. It goes no deeper where visit returns false.
func Visit(value any, visit func(Path, any) bool) { visitBelow(nil, value, visit) }

func visitBelow(path Path, value any, visit func(Path, any) bool) {
	into := func(step string, child any) {
		if below := append(slices.Clip(path), step); visit(below, child) {
			visitBelow(below, child, visit)
		}
	}
	switch value := value.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			into(key, value[key])
		}
	case []any:
		for i, item := range value {
			into(strconv.Itoa(i), item)
		}
	}
}

// IsScalar reports whether a value is neither a map nor a list.
func IsScalar(value any) bool {
	switch value.(type) {
	case map[string]any, []any:
		return false
	}
	return true
}

// Find returns what another form of an object has at a path of the first, or nil.
func (p Path) Find(from, to any) any {
	other, found := p.Counterpart(from, to)
	if !found {
		return nil
	}
	value, _ := other.Get(to)
	return value
}

// Dotted spells the path as the API server does, such as spec.ports[0].name.
func (p Path) Dotted() string {
	var text strings.Builder
	for _, step := range p {
		if _, err := strconv.Atoi(step); err == nil {
			text.WriteString("[" + step + "]")
		} else {
			text.WriteString("." + step)
		}
	}
	return strings.TrimPrefix(text.String(), ".")
}

// Overlay returns top with the fields and named list items that only base has.
// The result shares values with both.
func Overlay(base, top map[string]any) map[string]any {
	merged := make(map[string]any, len(top))
	maps.Copy(merged, base)
	for key, value := range top {
		merged[key] = overlay(base[key], value)
	}
	return merged
}

func overlay(base, top any) any {
	switch top := top.(type) {
	case map[string]any:
		below, _ := base.(map[string]any)
		return Overlay(below, top)
	case []any:
		below, _ := base.([]any)
		merged := slices.Clone(top)
		for _, item := range below {
			name, named := Path{"name"}.Get(item)
			if i := slices.IndexFunc(top, isNamed(name)); named && i >= 0 {
				merged[i] = overlay(item, top[i])
			} else if named {
				merged = append(merged, item)
			}
		}
		return merged
	}
	return top
}

// OwnsApart reports whether a manager has applied the field at path itself. Within an
// atomic value, which is owned as a whole, the server's defaults look like the manager's.
func OwnsApart(obj *unstructured.Unstructured, manager string, path Path) bool {
	set, _, rest := followPath(applied(obj, manager), obj.Object, path)
	return set != nil && len(rest) == 0
}
