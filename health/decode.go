package health

import (
	"reflect"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"berth.dev/berth/internal/fieldset"
)

// timeResolution is how much a time in an object may have been rounded down.
const timeResolution = time.Second

// decodeAt decodes the map at path. The API server has checked the shape of its
// own kinds, so what does not fit is left at zero, like what is absent.
func decodeAt[T any](obj *unstructured.Unstructured, path ...string) T {
	var part T
	if content, ok := valueAt[map[string]any](obj, path...); ok {
		_ = runtime.DefaultUnstructuredConverter.FromUnstructured(content, &part)
	}
	return part
}

// valueAt returns the value at path without copying it.
func valueAt[T any](obj *unstructured.Unstructured, path ...string) (T, bool) {
	value, _, _ := unstructured.NestedFieldNoCopy(obj.Object, path...)
	leaf, ok := value.(T)
	return leaf, ok
}

func stringOf(obj *unstructured.Unstructured, path ...string) string {
	text, _ := valueAt[string](obj, path...)
	return text
}

// objectsAt returns the objects in the list at path, without copying them.
func objectsAt(obj *unstructured.Unstructured, path ...string) []*unstructured.Unstructured {
	list, _ := valueAt[[]any](obj, path...)
	var objs []*unstructured.Unstructured
	for _, item := range list {
		if content, ok := item.(map[string]any); ok {
			objs = append(objs, &unstructured.Unstructured{Object: content})
		}
	}
	return objs
}

func unchangedAt(obj, before *unstructured.Unstructured, path ...string) bool {
	is, _ := valueAt[any](obj, path...)
	was, _ := valueAt[any](before, path...)
	return reflect.DeepEqual(is, was)
}

func annotationOf(obj *unstructured.Unstructured, key string) string {
	return stringOf(obj, "metadata", "annotations", key)
}

func labelOf(obj *unstructured.Unstructured, key string) string {
	return stringOf(obj, "metadata", "labels", key)
}

// kubeCondition holds the fields that the conditions of built-in kinds share.
type kubeCondition struct {
	Type       string      `json:"type"`
	Status     string      `json:"status"`
	Reason     string      `json:"reason"`
	Message    string      `json:"message"`
	Updated    metav1.Time `json:"lastUpdateTime"`
	Transition metav1.Time `json:"lastTransitionTime"`
}

func (c kubeCondition) isTrue() bool  { return c.Status == string(metav1.ConditionTrue) }
func (c kubeCondition) isFalse() bool { return c.Status == string(metav1.ConditionFalse) }

// kubeConditionOf returns the last condition of a type, or the zero value.
func kubeConditionOf(obj *unstructured.Unstructured, conditionType string) kubeCondition {
	var found kubeCondition
	for _, c := range objectsAt(obj, "status", "conditions") {
		if stringOf(c, "type") == conditionType {
			found = decodeAt[kubeCondition](c)
		}
	}
	return found
}

// lastStatusWrite returns when the status of obj was last written, as far as
// its managed fields tell, or else when obj was created.
func lastStatusWrite(obj *unstructured.Unstructured) time.Time {
	return latestOf(obj.GetCreationTimestamp().Time, fieldset.LastWrite(obj, fieldset.Write.OfStatus))
}

func latestOf(times ...time.Time) time.Time {
	return slices.MaxFunc(times, time.Time.Compare)
}
