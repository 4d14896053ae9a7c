package prune

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"berth.dev/berth/apply/internal/annotations"
	"berth.dev/berth/apply/internal/kinds"
	"berth.dev/berth/apply/internal/snapshot"
	"berth.dev/berth/internal/fieldset"
	"berth.dev/berth/internal/lists"
	"berth.dev/berth/object"
)

// manyNamespaces is how many are worth trying one list of the whole cluster for.
const manyNamespaces = 16

// ownedPVCs are the PVCs that the garbage collector deletes with an object, by the object's UID.
type ownedPVCs struct {
	byOwner map[types.UID][]*unstructured.Unstructured
	// forbidden is a list that the user may not read, which a deletion can do without.
	// failed is any other failure, after which nothing may be deleted.
	forbidden, failed error
}

// scopes returns the namespaces in which what is deleted may own a PVC, with "" for all.
func (d Decisions) scopes() map[string]bool {
	namespaces := map[string]bool{}
	for _, one := range d.deleted() {
		if one.Entry.Namespace != "" || kinds.IsCustom(one.Entry.GroupKind()) {
			namespaces[one.Entry.Namespace] = true
		}
	}
	return namespaces
}

// OwnedPVCs returns the PVCs that would be deleted with a live object. A refusal
// to list them comes with those that were found.
func OwnedPVCs(live *unstructured.Unstructured, v *snapshot.View) ([]*unstructured.Unstructured, error) {
	owned, err := findOwnedPVCs(map[string]bool{live.GetNamespace(): true}, v)
	return owned.byOwner[live.GetUID()], cmp.Or(err, owned.forbidden)
}

func findOwnedPVCs(namespaces map[string]bool, v *snapshot.View) (ownedPVCs, error) {
	owned := ownedPVCs{byOwner: map[types.UID][]*unstructured.Unstructured{}}
	in := func(namespace string) snapshot.Query {
		return snapshot.Query{Kind: kinds.PVC, Namespace: namespace, MetadataOnly: true}
	}
	queries := lists.Map(slices.Sorted(maps.Keys(namespaces)), in)
	if namespaces[""] || len(namespaces) > manyNamespaces {
		if _, err := v.List(in("")); !apierrors.IsForbidden(err) {
			queries = []snapshot.Query{in("")}
		}
	}
	for _, query := range queries {
		for _, pvc := range owned.list(query, v) {
			owned.climb(pvc, pvc, v)
		}
	}
	if v.Pending() {
		return owned, snapshot.ErrPending
	}
	return owned, owned.failed
}

func (o *ownedPVCs) list(query snapshot.Query, v *snapshot.View) []*unstructured.Unstructured {
	objs, err := v.List(query)
	if apierrors.IsForbidden(err) {
		o.forbidden = cmp.Or(o.forbidden, err)
	} else {
		o.failed = cmp.Or(o.failed, err)
	}
	return objs
}

// climb stops at a Pod, whose PVCs are ephemeral volumes, and at an owner that it has seen, which ends a cycle.
func (o *ownedPVCs) climb(pvc, dependent *unstructured.Unstructured, v *snapshot.View) {
	for _, owner := range dependent.GetOwnerReferences() {
		kind := schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind)
		if kind.GroupKind() == kinds.Pod || slices.Contains(o.byOwner[owner.UID], pvc) {
			continue
		}
		o.byOwner[owner.UID] = append(o.byOwner[owner.UID], pvc)
		candidates := o.list(snapshot.Query{Kind: kind.GroupKind(), Version: kind.Version, Namespace: pvc.GetNamespace(), MetadataOnly: true}, v)
		if i := slices.IndexFunc(candidates, func(c *unstructured.Unstructured) bool { return c.GetUID() == owner.UID }); i >= 0 {
			o.climb(pvc, candidates[i], v)
		}
	}
}

// retainPVCOwners protects an object like the PVCs that it owns.
func (r Request) retainPVCOwners(deleted []*Decision, owned ownedPVCs) (notes []string) {
	for _, d := range deleted {
		kind := d.Entry.GroupKind()
		if owned.forbidden != nil && (kinds.IsCustom(kind) || kind == kinds.StatefulSet) {
			notes = []string{"PVCs could not be checked, so a deleted object may take one along; that needs the permission to list PVCs and their owners"}
		}
		if pvcs := owned.byOwner[d.Live.GetUID()]; len(pvcs) > 0 {
			r.judgePVCOwner(d, pvcs)
		}
	}
	return notes
}

func (r Request) judgePVCOwner(d *Decision, pvcs []*unstructured.Unstructured) {
	asked := r.IncludeProtected || annotations.Of(d.Live).Unprotected ||
		d.Entry.GroupKind() == kinds.StatefulSet && fieldset.Text(d.Live, "spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted") == "Delete"
	names := strings.Join(lists.Map(pvcs, (*unstructured.Unstructured).GetName), ", ")
	d.Reason = "its PVCs are deleted with it: " + names
	for _, pvc := range pvcs {
		switch policy := annotations.Of(pvc); {
		case r.keepMark(policy) != "" || r.Input[object.RefOf(pvc)] != nil:
			d.Next = nil
			d.keep("deleting it would delete the PVC " + pvc.GetName() + ", which is to stay")
			return
		case !asked && !policy.Unprotected:
			d.Next = d.deleteCommand()
			d.keep("deleting it would delete the PVC " + names + ", which takes --include-protected")
		}
	}
}
