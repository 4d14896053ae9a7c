package fieldset

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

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
