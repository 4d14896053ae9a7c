package apply

import (
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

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
	err := j.readUnlisted(ctx, items)
	if err == nil && j.opts.Diff {
		// Before anything is decided, so that the version shown is the version checked.
		err = j.readWhole(ctx, items)
	}
	if err != nil || len(unserved) == 0 {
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
		if crd == nil {
			continue
		}
		for _, it := range filter(items, func(it *item) bool { return it.ref.GroupKind() == kindDefinedBy(crd) }) {
			it.resource.Plural, it.whole = plural, true
			// Discovery may lag behind the CRD.
			if it.live, err = j.readThrough(ctx, it, crd); err != nil {
				return err
			}
		}
	}
	return nil
}

// relocate finds an item whose path the server no longer serves. It is gone only
// if its kind is.
func (j *job) relocate(ctx context.Context, it *item) (*unstructured.Unstructured, error) {
	definitions, _ := j.catalog.Any(crdKind, "v1")
	crd, crdErr := j.client.Get(ctx, definitions, "", it.definitionName())
	if crd != nil {
		return j.readThrough(ctx, it, crd)
	}
	if crdErr != nil && !apierrors.IsForbidden(crdErr) {
		return nil, crdErr
	}
	catalog, err := j.client.Rediscover(ctx, j.catalog)
	if err != nil {
		return nil, err
	}
	resource, served := catalog.Any(it.ref.GroupKind(), "")
	switch moved := served && resource.Version != it.stream.Query().Resource.Version; {
	case moved:
		return j.readAt(ctx, it, resource)
	case served && crdErr != nil, catalog.Broken(it.ref.Group):
		it.unreachable = notServed(catalog, it.resource.GroupVersionKind)
	}
	return nil, nil //nolint:nilnil // absence is an answer
}

// readThrough reads an item at a version that its CRD serves.
func (j *job) readThrough(ctx context.Context, it *item, crd *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	for _, resource := range definedResources([]object.Object{{Unstructured: crd}}) {
		if live, err := j.readAt(ctx, it, resource); !cluster.IsUnserved(err) {
			return live, err
		}
	}
	it.unreachable = fmt.Errorf("its CRD %s serves no version; serve one, or delete the CRD", crd.GetName())
	return nil, nil //nolint:nilnil // unreachable says why
}

func (j *job) readAt(ctx context.Context, it *item, resource cluster.Resource) (*unstructured.Unstructured, error) {
	it.resource, it.stream = resource, j.members(resource, it.ref.Namespace)
	return j.client.Get(ctx, resource, it.ref.Namespace, it.ref.Name)
}
