package apply

import (
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"berth.dev/berth/internal/cluster"
	"berth.dev/berth/object"
)

// readLeaving completes readLive for items that are to leave the record. Of
// those that it did not find, it tells the gone from the hidden.
func (j *job) readLeaving(ctx context.Context, items []*item) error {
	var unserved []*item
	for _, it := range filter(items, func(it *item) bool { return it.stream == nil }) {
		if j.catalog.Broken(it.ref.Group) {
			it.unreachable = notServed(j.catalog, it.resource.GroupVersionKind)
		} else if isCustom(it.ref.GroupKind()) {
			unserved = append(unserved, it)
		}
	}
	if err := j.readUnlisted(ctx, items); err != nil || len(unserved) == 0 {
		return err
	}
	// For a user who may not read CRDs, discovery has the last word.
	if err := j.markHidden(ctx, unserved); err != nil && !apierrors.IsForbidden(err) {
		return readError(ctx, "customresourcedefinitions", err)
	}
	return nil
}

// markHidden finds the items whose CRD exists and serves no version. The server
// keeps such objects, and they are back as soon as it serves one.
func (j *job) markHidden(ctx context.Context, items []*item) error {
	resource, _ := j.catalog.Any(crdKind, "v1")
	listed, _, err := j.client.List(ctx, cluster.Query{Resource: resource, MetadataOnly: true})
	if err != nil {
		return err
	}
	for _, meta := range listed {
		plural, group, _ := strings.Cut(meta.GetName(), ".")
		if !slices.ContainsFunc(items, func(it *item) bool { return it.ref.Group == group }) {
			continue
		}
		crd, err := j.client.Get(ctx, resource, "", meta.GetName())
		if err != nil {
			return err
		}
		if crd == nil || len(definedResources([]object.Object{{Unstructured: crd}})) > 0 {
			continue
		}
		for _, it := range filter(items, func(it *item) bool { return it.ref.GroupKind() == kindDefinedBy(crd) }) {
			it.resource.Plural = plural
			it.unreachable = fmt.Errorf("its CRD %s serves no version; serve one, or delete the CRD", crd.GetName())
		}
	}
	return nil
}
