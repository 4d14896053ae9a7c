package apply

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"berth.dev/berth/internal/cluster"
)

// definitionName is the name of the CRD that defines the item's kind, if one does.
func (it *item) definitionName() string { return it.resource.Plural + "." + it.ref.Group }

// spareOthers keeps a Namespace or a CRD whose deletion would harm another
// instance. For a user who may not look, the flag must speak for itself.
func (j *job) spareOthers(ctx context.Context, items []*item) error {
	return each(filter(items, (*item).awaitsRemoval), func(it *item) (err error) {
		switch it.ref.GroupKind() {
		case namespaceKind:
			err = j.spareNamespace(ctx, it)
		case crdKind:
			err = j.spareDefinition(ctx, it)
		}
		if apierrors.IsForbidden(err) {
			return nil
		}
		return err
	})
}

func (j *job) spareNamespace(ctx context.Context, it *item) error {
	records, err := j.store.List(ctx, it.ref.Name, "")
	for _, listed := range records {
		if listed.Record.Name != j.name || it.ref.Name != j.namespace {
			it.keep("deleting it would delete the instance " + listed.Record.Name + "; delete that first")
		}
	}
	return err
}

func (j *job) spareDefinition(ctx context.Context, it *item) error {
	definition := it.live
	if !it.whole {
		// it.live stays the version that was found fit to delete.
		var err error
		if definition, err = j.client.Get(ctx, it.resource, "", it.ref.Name); definition == nil {
			return err
		}
	}
	resource, served := j.catalog.Any(kindDefinedBy(definition), "")
	if !served {
		return nil
	}
	members, _, err := j.client.List(ctx, cluster.Query{Resource: resource, Labels: instanceLabel, MetadataOnly: true})
	if i := slices.IndexFunc(members, func(m *unstructured.Unstructured) bool { return !j.owns(m) }); i >= 0 {
		it.keep(fmt.Sprintf("deleting it would delete %s/%s of the instance %s in namespace %s; delete that first",
			resource.Kind, members[i].GetName(), label(members[i], instanceLabel), label(members[i], namespaceLabel)))
	}
	return err
}

// spareContainers keeps a Namespace or a CRD whose deletion would take along
// an object that is to stay.
func spareContainers(leaving, staying []*item) {
	namespaces, definitions := map[string]*item{}, map[string]*item{}
	for _, it := range slices.Concat(staying, filter(leaving, func(it *item) bool { return it.action != Pruned })) {
		namespaces[it.ref.Namespace], definitions[it.definitionName()] = it, it
	}
	for _, it := range leaving {
		var held *item
		switch it.ref.GroupKind() {
		case namespaceKind:
			held = namespaces[it.ref.Name]
		case crdKind:
			held = definitions[it.ref.Name]
		}
		if held != nil && it.action == Pruned && !it.forgotten {
			it.keep("deleting it would delete " + held.ref.String())
		}
	}
}
