package fieldset

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

const sharedByThree = `
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  managedFields:
  - {manager: helm, operation: Update, apiVersion: apps/v1, fieldsType: FieldsV1, fieldsV1: {"f:spec": {"f:replicas": {}, "f:old": {}, "f:both": {},
      "f:env": {".": {}, 'k:{"name":"A"}': {".": {}, "f:name": {}, "f:value": {}}, 'k:{"name":"B"}': {".": {}, "f:name": {}}}}}}
  - {manager: berth, operation: Apply, apiVersion: apps/v1, fieldsType: FieldsV1, fieldsV1: {"f:spec": {"f:both": {}, "f:env": {'k:{"name":"A"}': {".": {}, "f:name": {}}}}}}
  - {manager: injector, operation: Update, apiVersion: apps/v1, fieldsType: FieldsV1, fieldsV1: {"f:spec": {"f:theirs": {}}}}
spec: {replicas: 3, old: 1, both: 2, theirs: 3, unowned: 4, env: [{name: B}, {name: A, value: a}]}
`

func TestTransfer(t *testing.T) {
	obj := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(sharedByThree), obj); err != nil {
		t.Fatal(err)
	}
	transfer := Transfer{From: []string{"helm"}, To: "berth", Unowned: []Path{{"spec", "replicas"}}}

	after, err := transfer.Preview(obj)
	if err != nil {
		t.Fatal(err)
	}
	want := map[string]any{"replicas": int64(3), "both": int64(2), "theirs": int64(3), "unowned": int64(4), "env": []any{map[string]any{"name": "A"}}}
	if diff := cmp.Diff(want, after.Object["spec"]); diff != "" {
		t.Errorf("the foreseen spec (-want +got):\n%s", diff)
	}

	entries, err := transfer.Entries(obj)
	if err != nil || len(entries) != 2 {
		t.Fatalf("entries %v, %v; want the injector's and berth's", entries, err)
	}
	obj.SetManagedFields(entries)
	for field, owns := range map[string]bool{"old": true, "both": true, "replicas": false, "theirs": false} {
		if Owns(obj, "berth", Path{"spec", field}) != owns {
			t.Errorf("berth owns %s: want %v", field, owns)
		}
	}
}

func TestTransferLeavesOneEntryForTheNewManager(t *testing.T) {
	for name, transfer := range map[string]Transfer{
		"it has none yet":          {From: []string{"berth", "helm"}, To: "new"},
		"its own comes later":      {From: []string{"helm"}, To: "berth"},
		"it already owns them all": {From: []string{"berth"}, To: "berth"},
	} {
		obj := &unstructured.Unstructured{Object: decode[map[string]any](t, sharedByThree)}
		transfer.Unowned = []Path{{"spec", "both"}}
		entries, err := transfer.Entries(obj)
		if err != nil {
			t.Fatal(err)
		}
		obj.SetManagedFields(entries)
		owned := slices.DeleteFunc(entries, func(entry metav1.ManagedFieldsEntry) bool { return entry.Manager != transfer.To })
		if len(owned) != 1 || !Owns(obj, transfer.To, Path{"spec", "env"}) || Owns(obj, transfer.To, Path{"spec", "both"}) {
			t.Errorf("%s: got %v", name, owned)
		}
	}
}
