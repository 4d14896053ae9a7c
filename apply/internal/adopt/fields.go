// Package adopt decides what taking objects over from another tool involves.
package adopt

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"berth.dev/berth/apply/internal/annotations"
	"berth.dev/berth/apply/internal/desired"
	"berth.dev/berth/apply/internal/kinds"
	"berth.dev/berth/apply/internal/ownership"
	"berth.dev/berth/internal/fieldset"
	"berth.dev/berth/internal/lists"
	"berth.dev/berth/inventory"
	"berth.dev/berth/inventory/foreign"
)

// ReplicasPath is where a workload has its replica count.
var ReplicasPath = fieldset.Path{"spec", "replicas"}

// Object is a live object that is adopted.
type Object struct {
	// Desired is nil for one that is not in the input.
	Desired *desired.Object
	Live    *unstructured.Unstructured
	// Shield keeps the Helm release that it leaves from deleting it.
	Shield bool
}

// IsRunAfresh reports whether the object is a hook Job or Pod, which holds nothing to give back.
func (a Object) IsRunAfresh() bool {
	return a.Desired != nil && a.Desired.IsHook() && kinds.RunsToEnd(a.Desired.Kind())
}

// transfer says whose fields become berth's. An object that is not in the input, or
// is create-only, only gets the labels.
func (a Object) transfer() fieldset.Transfer {
	transfer := fieldset.Transfer{To: ownership.FieldManager}
	if a.Desired == nil || a.Desired.Policy.CreateOnly {
		return transfer
	}
	owner, _ := foreign.OwnerOf(a.Live)
	transfer.From = slices.Concat(owner.Managers, ownership.DeployTools())
	// A count that the input leaves out would fall to its default.
	transfer.Unowned = append([]fieldset.Path{ReplicasPath}, a.Desired.Policy.Ignored...)
	return transfer
}

// Noted returns the object's entry as of the revision that adopts it.
func (a Object) Noted(entry inventory.Entry, revision int) inventory.Entry {
	if entry.Adopted != 0 || a.IsRunAfresh() || ownership.IsInventoryNamespace(a.Live) {
		return entry
	}
	owner, _ := foreign.OwnerOf(a.Live)
	only := func(all map[string]string, marks []string) map[string]string {
		// The annotations that hold a copy of the object are large, and out of date after the first write.
		maps.DeleteFunc(all, func(key, value string) bool { return !slices.Contains(marks, key) || strings.HasPrefix(value, "{") })
		return all
	}
	entry.Adopted, entry.Provisional = revision, true
	entry.Marks = &inventory.Marks{Labels: only(a.Live.GetLabels(), append(owner.Labels, ownership.InstanceLabel, ownership.NamespaceLabel)), Annotations: only(a.Live.GetAnnotations(), owner.Annotations)}
	return entry
}

// Completed returns what is left of an adoption once an apply has passed with the
// object. One that has moved from another instance is then like any of its own.
func Completed(adoption inventory.Adoption) inventory.Adoption {
	if adoption.Marks != nil && adoption.Marks.Labels[ownership.InstanceLabel] != "" {
		adoption.Adopted = 0
	}
	return inventory.Adoption{Adopted: adoption.Adopted, Shielded: adoption.Shielded}
}

// metadataPatch is a merge patch for one version of an object. A nil value removes its key.
type metadataPatch struct {
	ResourceVersion string                      `json:"resourceVersion"`
	Labels          map[string]*string          `json:"labels"`
	Annotations     map[string]*string          `json:"annotations,omitempty"`
	ManagedFields   []metav1.ManagedFieldsEntry `json:"managedFields,omitempty"`
}

func newPatch(live *unstructured.Unstructured, instance, namespace *string) metadataPatch {
	return metadataPatch{
		ResourceVersion: live.GetResourceVersion(), Annotations: map[string]*string{},
		Labels: map[string]*string{ownership.InstanceLabel: instance, ownership.NamespaceLabel: namespace},
	}
}

func (p metadataPatch) encode() ([]byte, error) {
	return json.Marshal(map[string]metadataPatch{"metadata": p})
}

// ReleasePatch returns a merge patch that takes the instance's labels off this very
// version of an object, and puts the previous tool's marks back.
func ReleasePatch(entry inventory.Entry, live *unstructured.Unstructured) ([]byte, error) {
	patch, marks := newPatch(live, nil, nil), cmp.Or(entry.Marks, &inventory.Marks{})
	for key, value := range marks.Labels {
		patch.Labels[key] = &value
	}
	for key, value := range marks.Annotations {
		patch.Annotations[key] = &value
	}
	if entry.Shielded {
		patch.Annotations[foreign.HelmResourcePolicy] = nil
	}
	return patch.encode()
}

// Patch returns a merge patch that adopts this very version of an object: it hands
// over the old tool's fields, removes its marks and adds the instance's labels.
func (a Object) Patch(by ownership.Instance) ([]byte, error) {
	patch := newPatch(a.Live, &by.Name, &by.Namespace)
	owner, _ := foreign.OwnerOf(a.Live)
	for _, key := range owner.Labels {
		patch.Labels[key] = nil
	}
	for _, key := range owner.Annotations {
		patch.Annotations[key] = nil
	}
	if a.Shield {
		patch.Annotations[foreign.HelmResourcePolicy] = new("keep")
	}
	var err error
	if patch.ManagedFields, err = a.transfer().Entries(a.Live); err != nil {
		return nil, fmt.Errorf("its managedFields: %w", err)
	}
	return patch.encode()
}

// Result returns the object as it will be once it is adopted and applied. The dry
// run of the apply cannot show the fields that go once they are berth's.
func (a Object) Result(dryRun *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	after, err := a.transfer().Preview(dryRun)
	if err != nil {
		return nil, err
	}
	removeMarks(after, a.Live, a.Desired.Unstructured)
	after.SetManagedFields(nil)
	return after, nil
}

// removeMarks takes off obj the marks that another tool has put on live, unless wanted has them.
func removeMarks(obj, live, wanted *unstructured.Unstructured) {
	without := func(all map[string]string, marks []string, wanted map[string]string) map[string]string {
		maps.DeleteFunc(all, func(key, _ string) bool {
			_, isWanted := wanted[key]
			return !isWanted && (slices.Contains(marks, key) || key == ownership.InstanceLabel || key == ownership.NamespaceLabel)
		})
		if len(all) == 0 {
			return nil
		}
		return all
	}
	owner, _ := foreign.OwnerOf(live)
	obj.SetLabels(without(obj.GetLabels(), owner.Labels, wanted.GetLabels()))
	obj.SetAnnotations(without(obj.GetAnnotations(), owner.Annotations, wanted.GetAnnotations()))
}

// Manifest returns what people and deploy tools have set in the live object.
func (a Object) Manifest() *unstructured.Unstructured {
	live := a.Live
	owner, _ := foreign.OwnerOf(live)
	byPeople := func(w fieldset.Write) bool {
		return !ownership.IsController(w.Manager) || slices.Contains(owner.Managers, w.Manager)
	}
	// A tool that berth does not know looks like a controller.
	known := slices.ContainsFunc(slices.Collect(fieldset.Writes(live)), byPeople)
	extracted := fieldset.Extract(live, func(w fieldset.Write) bool {
		return !w.OfStatus() && (byPeople(w) || !known && !ownership.IsAutoscaler(w.Manager))
	})
	if data, has := live.Object["data"]; has && live.GetKind() == kinds.Secret.Kind && fieldset.Text(live, "type") != string(corev1.SecretTypeServiceAccountToken) {
		// Nobody owns the keys that were applied as stringData.
		extracted.Object["data"] = data
	}
	removeMarks(extracted, live, &unstructured.Unstructured{})
	if a.Desired != nil && a.Desired.Policy.CreateOnly {
		// berth has not changed it, so a rollback must not.
		_ = unstructured.SetNestedField(extracted.Object, "enabled", "metadata", "annotations", annotations.CreateOnly)
	} else if a.Desired != nil && len(a.Desired.Policy.Ignored) > 0 {
		_ = unstructured.SetNestedField(extracted.Object, a.Desired.GetAnnotations()[annotations.Ignore], "metadata", "annotations", annotations.Ignore)
	}
	return extracted
}

// LostSecretKeys returns the keys of a live Secret whose values would not survive its adoption.
func LostSecretKeys(o *desired.Object, live *unstructured.Unstructured) []string {
	if o.Kind() != kinds.Secret || o.Policy.CreateOnly {
		return nil
	}
	taken := slices.Concat(Object{Desired: o, Live: live}.transfer().From, []string{ownership.FieldManager})
	ofOthers := fieldset.Extract(live, func(w fieldset.Write) bool { return !slices.Contains(taken, w.Manager) })
	data, _ := live.Object["data"].(map[string]any)
	return lists.Filter(slices.Sorted(maps.Keys(data)), func(key string) bool {
		path := fieldset.Path{"data", key}
		if slices.ContainsFunc(o.Policy.Ignored, path.Within) {
			return false
		}
		if wanted, sets := path.Get(o.Object.Object); sets {
			return wanted != data[key] && data[key] != ""
		}
		_, stays := path.Get(ofOthers.Object)
		return !stays
	})
}

// KeepKappLabels returns a workload with the labels that kapp injected into the
// live one. A selector cannot be changed and a changed template restarts the pods,
// so they stay for as long as the object does.
func KeepKappLabels(o *desired.Object, live *unstructured.Unstructured) *desired.Object {
	if !kinds.IsWorkload(o.Kind()) {
		return o
	}
	// Each place is a parent that the input must have, and the labels below it.
	places := [][2]fieldset.Path{
		{{"spec", "selector"}, {"matchLabels"}},
		{{"spec", "template"}, {"metadata", "labels"}},
		{{"spec", "jobTemplate", "spec", "template"}, {"metadata", "labels"}},
	}
	templates, _ := fieldset.Path{"spec", "volumeClaimTemplates"}.Get(live.Object)
	list, _ := templates.([]any)
	for i := range list {
		places = append(places, [2]fieldset.Path{{"spec", "volumeClaimTemplates", strconv.Itoa(i)}, {"metadata", "labels"}})
	}
	kept := o
	for _, place := range places {
		for _, key := range []string{foreign.KappAppLabel, foreign.KappAssociationLabel} {
			value, injected := slices.Concat(place[0], place[1], fieldset.Path{key}).Get(live.Object)
			if !injected {
				continue
			}
			if kept == o {
				kept = new(*o)
				kept.Unstructured = o.DeepCopy()
			}
			parent, _ := place[0].Get(kept.Object.Object)
			if fields, ok := parent.(map[string]any); ok {
				// It fails only on a malformed manifest, which the dry run explains.
				_ = unstructured.SetNestedField(fields, value, append(slices.Clone(place[1]), key)...)
			}
		}
	}
	return kept
}
