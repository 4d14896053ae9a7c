package fieldset

import "k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

// Text returns the string at a path, or "".
func Text(obj *unstructured.Unstructured, path ...string) string {
	value, _, _ := unstructured.NestedString(obj.Object, path...)
	return value
}
