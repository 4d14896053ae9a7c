package fieldset

import (
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Inventories store these hashes. If one changes, the next unchanged apply
// reports drift and writes the object again.
func TestStoredHashesDoNotChange(t *testing.T) {
	const scalars = `
metadata:
  managedFields:
  - manager: berth
    operation: Apply
    fieldsV1: {f:spec: {f:text: {}, f:int: {}, f:float: {}, f:bool: {}, f:map: {}, f:absent: {},
      f:ports: {'k:{"port":80,"protocol":"TCP"}': {.: {}, f:port: {}}, 'k:{"port":81}': {f:port: {}}}}}
spec: {text: "<é&>", int: 9007199254740993, float: 1.5, bool: true, map: {b: [1], a: null}, ports: [{port: 53}, {port: 80, protocol: TCP}]}`
	for _, tt := range []struct {
		name, object, manager string
		ignored               []Path
		want                  string
	}{
		{"maps, sets and keyed lists", shared, "berth", nil, "17tyxrM4cyUlstxw"},
		{"an ignored field", shared, "berth", []Path{{"containers", "1", "image"}}, "FkbVtsJp3XUSt8tm"},
		{"a manager that never applied", shared, "injector", nil, "47DEQpj8HBSa-_TI"},
		{"scalars and missing fields", scalars, "berth", nil, "qVlGUPS941AJso1j"},
	} {
		obj := &unstructured.Unstructured{Object: decode[map[string]any](t, tt.object)}
		if got := Hash(obj, tt.manager, tt.ignored); got != tt.want {
			t.Errorf("%s: got %q, want %q", tt.name, got, tt.want)
		}
	}
}
