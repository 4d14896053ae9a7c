package prune

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"berth.dev/berth/apply/internal/kinds"
	"berth.dev/berth/apply/internal/ownership"
	"berth.dev/berth/apply/internal/snapshot"
	"berth.dev/berth/internal/discovery"
	"berth.dev/berth/inventory"
	"berth.dev/berth/object"
)

// retainForOthers keeps a Namespace or a CRD whose deletion would harm another
// instance. For a user who may not look, the flag must speak for itself.
func (r Request) retainForOthers(deleted []*Decision, v *snapshot.View) error {
	var errs []error
	for _, d := range deleted {
		var (
			victim string
			err    error
		)
		switch d.Entry.GroupKind() {
		case kinds.Namespace:
			victim, err = r.otherInventoryIn(d.Entry.Name, v)
		case kinds.CRD:
			victim, err = r.otherResourceOf(d, v)
		}
		if victim != "" {
			d.keep("deleting it would delete " + victim + "; delete that first")
		} else if !apierrors.IsForbidden(err) {
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}

func (r Request) otherInventoryIn(namespace string, v *snapshot.View) (string, error) {
	found, err := v.List(snapshot.Query{Kind: kinds.Secret, Namespace: namespace, Labels: inventory.Selector, MetadataOnly: true})
	for _, secret := range found {
		if name := inventory.InstanceName(secret.GetName()); r.Owner != (ownership.Instance{Name: name, Namespace: namespace}) {
			return "the instance " + name, nil
		}
	}
	return "", err
}

func (r Request) otherResourceOf(crd *Decision, v *snapshot.View) (string, error) {
	for _, kind := range v.APIs.Kinds() {
		if resource, _ := v.APIs.Exact(kind); resource.CRDName() != crd.Entry.Name {
			continue
		}
		members, err := v.List(snapshot.Query{Kind: kind.GroupKind(), Labels: ownership.InstanceLabel, MetadataOnly: true})
		if i := slices.IndexFunc(members, func(m *unstructured.Unstructured) bool { return !r.Owner.Owns(m) }); i >= 0 {
			return fmt.Sprintf("%s/%s of %s", kind.Kind, members[i].GetName(), ownership.Of(members[i])), nil
		}
		return "", err
	}
	return "", nil
}

// retainNamespacesAndCRDs keeps those whose deletion would take along an object that is to stay.
func (r Request) retainNamespacesAndCRDs(all []Decision) {
	isContainer := func(d Decision) bool {
		return d.Verdict == Delete && (d.Entry.GroupKind() == kinds.Namespace || d.Entry.GroupKind() == kinds.CRD)
	}
	if !slices.ContainsFunc(all, isContainer) {
		return
	}
	contents := map[object.Ref]object.Ref{}
	stays := func(ref object.Ref, resource discovery.Resource) {
		contents[kinds.NamespaceRef(ref.Namespace)] = ref
		contents[object.Ref{Group: kinds.CRD.Group, Kind: kinds.CRD.Kind, Name: resource.CRDName()}] = ref
	}
	for _, ref := range slices.SortedFunc(maps.Keys(r.Input), object.Ref.Compare) {
		if r.Input[ref].SkipReason == "" {
			stays(ref, r.Input[ref].Resource)
		}
	}
	for _, d := range all {
		if d.Verdict != Delete && d.Verdict != Gone {
			stays(d.Entry.Ref, d.Resource)
		}
	}
	for i, d := range all {
		if held, holds := contents[d.Entry.Ref]; holds && isContainer(d) {
			all[i].keep("deleting it would delete " + held.String())
		}
	}
}
