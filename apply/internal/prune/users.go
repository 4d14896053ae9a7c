package prune

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"berth.dev/berth/apply/internal/desired"
	"berth.dev/berth/apply/internal/kinds"
	"berth.dev/berth/apply/internal/snapshot"
	"berth.dev/berth/internal/fieldset"
	"berth.dev/berth/object"
)

// retainUsed keeps what running pods and scaled-up ReplicaSets still refer to.
func (r Request) retainUsed(deleted []*Decision, v *snapshot.View) error {
	usable := []schema.GroupKind{kinds.ConfigMap, kinds.Secret, kinds.ServiceAccount, kinds.PVC}
	leaving, byNamespace := map[types.UID]bool{}, map[string][]*Decision{}
	for _, d := range deleted {
		if leaving[d.Live.GetUID()] = true; slices.Contains(usable, d.Entry.GroupKind()) {
			byNamespace[d.Entry.Namespace] = append(byNamespace[d.Entry.Namespace], d)
		}
	}
	var errs []error
	for namespace, decisions := range byNamespace {
		// ReplicaSets come first, so that leaving passes from owner to owned.
		found, err := v.ListAll(snapshot.Query{Kind: kinds.ReplicaSet, Namespace: namespace}, snapshot.Query{Kind: kinds.Pod, Namespace: namespace})
		users, unseen := usersAmong(found, leaving), ""
		if !apierrors.IsForbidden(err) {
			errs = append(errs, err)
		} else if r.Unsettled != "" {
			// With every workload rolled out, only others' pods could still use them.
			unseen = r.Unsettled + ", for all berth may see,"
		}
		for _, d := range decisions {
			if user := cmp.Or(unseen, users[d.Entry.Ref]); user != "" {
				d.keep(user + " still uses it; a later run prunes it")
			}
		}
	}
	return errors.Join(errs...)
}

// usersAmong passes over the pods and ReplicaSets that go with a workload that is leaving.
func usersAmong(found []*unstructured.Unstructured, leaving map[types.UID]bool) map[object.Ref]string {
	users := map[object.Ref]string{}
	for _, user := range found {
		for _, owner := range user.GetOwnerReferences() {
			leaving[user.GetUID()] = leaving[user.GetUID()] || leaving[owner.UID]
		}
		if !leaving[user.GetUID()] && isActive(user) {
			for _, reference := range object.References(user) {
				users[reference.Ref] = user.GetKind() + "/" + user.GetName()
			}
		}
	}
	return users
}

func isActive(user *unstructured.Unstructured) bool {
	if user.GetDeletionTimestamp() != nil {
		return false
	}
	if user.GetKind() == kinds.Pod.Kind {
		phase := fieldset.Text(user, "status", "phase")
		return phase != "Succeeded" && phase != "Failed"
	}
	replicas, _, _ := unstructured.NestedInt64(user.Object, "spec", "replicas")
	return replicas > 0
}

// Referrers names, for each object that an input refers to, one that does.
type Referrers map[object.Ref]string

// anyGroup stands in where a custom resource names only a kind.
const anyGroup = "*"

// Add notes what objects refer to.
func (r Referrers) Add(objs []*desired.Object) {
	for _, o := range objs {
		name := o.Ref.Kind + "/" + o.Ref.Name
		for _, reference := range object.References(o.Unstructured) {
			// An HPA acts on its target and a binding on its subjects: neither needs them.
			if o.Kind() != kinds.HPA && (o.Ref.Group != kinds.RBACGroup || reference.Group == kinds.RBACGroup) {
				r[reference.Ref] = name
			}
		}
		o.VisitNamedRefs(func(field string, ref object.Ref) {
			for _, kind := range []schema.GroupKind{kinds.Secret, kinds.ConfigMap, kinds.ServiceAccount} {
				if ref.Kind == "" && strings.Contains(strings.ToLower(field), strings.ToLower(kind.Kind)) {
					ref.Kind = kind.Kind
				}
			}
			ref.Group, ref.Namespace = anyGroup, cmp.Or(ref.Namespace, o.Ref.Namespace)
			r[ref] = name
		})
	}
}

func (r Referrers) of(ref object.Ref) string {
	return cmp.Or(r[ref], r[object.Ref{Group: anyGroup, Kind: ref.Kind, Namespace: ref.Namespace, Name: ref.Name}])
}
