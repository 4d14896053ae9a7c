package fieldset

import (
	"reflect"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"pgregory.net/rapid"
)

func withFieldSet(set map[string]any) *unstructured.Unstructured {
	entry := map[string]any{"manager": "berth", "operation": "Apply", "fieldsV1": set}
	return &unstructured.Unstructured{Object: map[string]any{"metadata": map[string]any{"managedFields": []any{entry}}}}
}

func drawFieldSet(t *rapid.T, depth int) map[string]any {
	set := map[string]any{}
	for _, element := range []string{"f:a", "f:b"} {
		if depth > 0 && rapid.Bool().Draw(t, element) {
			set[element] = drawFieldSet(t, depth-1)
		}
	}
	return set
}

func TestSharingChangesNoObject(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var (
			pool      Pool
			got, want []*unstructured.Unstructured
		)
		for range 8 {
			obj := withFieldSet(drawFieldSet(t, 3))
			got, want = append(got, obj), append(want, obj.DeepCopy())
			pool.Share(obj)
		}
		if !reflect.DeepEqual(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}

func TestEqualPartsAreHeldOnce(t *testing.T) {
	var pool Pool
	specOf := func(other string) uintptr {
		obj := withFieldSet(map[string]any{"f:spec": map[string]any{"f:replicas": map[string]any{}}, other: map[string]any{}})
		pool.Share(obj)
		return reflect.ValueOf(applied(obj, "berth")["f:spec"]).Pointer()
	}
	if first := specOf("f:a"); specOf("f:a") != first || specOf("f:b") != first {
		t.Error("an equal part was held again")
	}
}
