package fieldset

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
)

const shared = `
metadata:
  finalizers: [theirs, ours]
  managedFields:
  - manager: berth
    operation: Apply
    time: "2026-01-02T00:00:00Z"
    fieldsV1:
      f:metadata: {f:finalizers: {'v:"ours"': {}}}
      f:data: {f:ours: {}}
      f:containers: {'k:{"name":"app"}': {.: {}, f:name: {}, f:image: {}}}
  - manager: injector
    operation: Update
    time: "2026-01-03T00:00:00Z"
    fieldsV1:
      f:data: {f:theirs: {}}
      f:rules: {}
      f:containers: {'k:{"name":"proxy"}': {.: {}, f:name: {}, f:image: {}}}
  - {manager: earlier, operation: Update, time: "2026-01-01T00:00:00Z"}
  - {manager: reporter, operation: Update, time: "2026-01-04T00:00:00Z", subresource: status}
  - {manager: scaler, operation: Update, subresource: scale}
data: {ours: a, theirs: b}
rules: [{verbs: [get]}]
containers: [{name: proxy, image: p}, {name: app, image: a, policy: Always}]
`

func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := yaml.Unmarshal([]byte(text), &value); err != nil {
		t.Fatal(err)
	}
	return value
}

func sharedObject(t *testing.T) *unstructured.Unstructured {
	t.Helper()
	return &unstructured.Unstructured{Object: decode[map[string]any](t, shared)}
}

func pointer(t *testing.T, text string) Path {
	t.Helper()
	path, err := ParsePointer(text)
	if err != nil {
		t.Fatal(err)
	}
	return path
}

func TestHashFollowsOwnedFieldsOnly(t *testing.T) {
	ignored := []Path{{"containers", "1", "image"}}
	for text, differs := range map[string]bool{
		"/data/ours": true, "/metadata/finalizers/1": true, "/containers/1/name": true,
		"/data/theirs": false, "/containers/0/image": false, "/containers/1/policy": false, "/containers/1/image": false,
	} {
		obj := sharedObject(t)
		before := Hash(obj, "berth", ignored)
		pointer(t, text).Set(obj.Object, "changed")
		if got := Hash(obj, "berth", ignored) != before; got != differs {
			t.Errorf("a change at %s changes the hash: %t", text, got)
		}
	}
}

func TestKeepIsTheManagersOwnPart(t *testing.T) {
	for text, want := range map[string]string{
		"/data":                "{ours: a}",
		"/data/ours":           "a",
		"/data/theirs":         "null",
		"/data/absent":         "null",
		"/metadata/finalizers": "[ours]",
		"/containers":          "[{name: app, image: a}]",
		"/containers/0/image":  "null",
		"/containers/1/policy": "null",
		"/rules":               "null",
		"/rules/0/verbs":       "[get]",
	} {
		if diff := cmp.Diff(decode[any](t, want), Keep(sharedObject(t), "berth", pointer(t, text))); diff != "" {
			t.Errorf("%s:\n%s", text, diff)
		}
	}
}

func TestCounterpartMatchesItemsByName(t *testing.T) {
	input := decode[any](t, "{containers: [{name: app}, {name: new}], rules: [{}, {}]}")
	for text, want := range map[string]Path{
		"/containers/0/image": {"containers", "1", "image"},
		"/containers/1/image": nil,
		"/rules/0/verbs":      {"rules", "0", "verbs"},
		"/rules/1/verbs":      nil,
		"/data/a~1b":          {"data", "a/b"},
	} {
		got, found := pointer(t, text).Counterpart(input, sharedObject(t).Object)
		if !cmp.Equal(got, want) || found != (want != nil) {
			t.Errorf("%s became %v, %t; want %v", text, got, found, want)
		}
	}
}

func TestChangedByNamesLaterWriters(t *testing.T) {
	if diff := cmp.Diff([]string{"injector", "scaler"}, ChangedBy(sharedObject(t), "berth")); diff != "" {
		t.Error(diff)
	}
}
