package diff

import (
	"cmp"
	"strconv"

	"github.com/fluxcd/pkg/ssa"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"berth.dev/berth/internal/redact"
)

// fields locates values of one object by a path that is the same in its other version.
type fields map[string]field

type field struct {
	parent map[string]any
	key    string
}

// sensitiveFields finds the data of a Secret, and in any object the values under
// a name that looks secret, as in password: x or {name: DB_PASSWORD, value: x}.
func sensitiveFields(obj map[string]any) fields {
	found := fields{}
	found.collect("", obj)
	if redact.IsSecret(&unstructured.Unstructured{Object: obj}) {
		data, _ := obj["data"].(map[string]any)
		for key := range data {
			found["/data/"+key] = field{data, key}
		}
	}
	return found
}

func (f fields) collect(path string, value any) {
	switch value := value.(type) {
	case []any:
		for i, item := range value {
			// An item keeps its name when others are put before it.
			named, _ := item.(map[string]any)
			name, _ := named["name"].(string)
			f.collect(path+"/"+cmp.Or(name, strconv.Itoa(i)), item)
		}
	case map[string]any:
		name, _ := value["name"].(string)
		for key, inner := range value {
			switch inner.(type) {
			case string, int64, float64:
				if inner != "" && (redact.LooksSecret(key) || key == "value" && redact.LooksSecret(name)) {
					f.add(path+"/"+key, field{value, key})
				}
			default:
				f.collect(path+"/"+key, inner)
			}
		}
	}
}

// add keeps apart list items of the same name.
func (f fields) add(path string, found field) {
	for f[path].parent != nil {
		path += "'"
	}
	f[path] = found
}

// maskPairs hides the values of both sides, and marks those that differ.
func maskPairs(before, after fields) {
	from, to := before.asData(), after.asData()
	// It fails only if data is not a map.
	_ = ssa.SanitizeUnstructuredData(from, to)
	for side, masked := range map[*fields]*unstructured.Unstructured{&before: from, &after: to} {
		for path, field := range *side {
			field.parent[field.key], _, _ = unstructured.NestedString(masked.Object, "data", path)
		}
	}
}

// asData gathers the values under "data", the only field that ssa masks.
func (f fields) asData() *unstructured.Unstructured {
	data := map[string]any{}
	for path, field := range f {
		data[path] = field.parent[field.key]
	}
	return &unstructured.Unstructured{Object: map[string]any{"data": data}}
}
