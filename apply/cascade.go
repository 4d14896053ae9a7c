package apply

import (
	"context"
	"maps"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"berth.dev/berth/internal/cluster"
	"berth.dev/berth/object"
)

// ownedClaims are PVCs by the UIDs of their owners, at any depth.
type ownedClaims struct {
	byOwner map[types.UID][]*unstructured.Unstructured
	// unchecked says that the user may not read all that it takes to know.
	unchecked bool
}

// readClaims finds the PVCs that the garbage collector would delete with the items.
func (j *job) readClaims(ctx context.Context, items []*item) (ownedClaims, error) {
	namespaces := map[string]bool{}
	for _, it := range items {
		if it.ref.Namespace != "" || isCustom(it.ref.GroupKind()) {
			namespaces[it.ref.Namespace] = true
		}
	}
	search := claimSearch{job: j, lists: map[cluster.Query][]*unstructured.Unstructured{}}
	search.byOwner = map[types.UID][]*unstructured.Unstructured{}
	resource, _ := j.catalog.Any(claimKind, "v1")
	if namespaces[""] || len(namespaces) > manyNamespaces {
		claims, _, err := j.client.List(ctx, cluster.Query{Resource: resource, MetadataOnly: true})
		if !apierrors.IsForbidden(err) {
			return search.follow(ctx, claims, err)
		}
		search.unchecked = namespaces[""]
		delete(namespaces, "")
	}
	names := slices.Sorted(maps.Keys(namespaces))
	found, denied := make([][]*unstructured.Unstructured, len(names)), make([]bool, len(names))
	err := each(names, func(namespace string) (err error) {
		i, _ := slices.BinarySearch(names, namespace)
		found[i], _, err = j.client.List(ctx, cluster.Query{Resource: resource, Namespace: namespace, MetadataOnly: true})
		if denied[i] = apierrors.IsForbidden(err); denied[i] {
			return nil
		}
		return err
	})
	search.unchecked = search.unchecked || slices.Contains(denied, true)
	return search.follow(ctx, slices.Concat(found...), err)
}

type claimSearch struct {
	ownedClaims

	job   *job
	lists map[cluster.Query][]*unstructured.Unstructured
}

func (s *claimSearch) follow(ctx context.Context, claims []*unstructured.Unstructured, err error) (ownedClaims, error) {
	for _, claim := range claims {
		if err == nil {
			err = s.climb(ctx, claim, claim, maxOwners)
		}
	}
	if err != nil {
		err = readError(ctx, "PVCs and their owners", err)
	}
	return s.ownedClaims, err
}

// climb stops at a Pod, whose PVCs are ephemeral volumes.
func (s *claimSearch) climb(ctx context.Context, claim, owned *unstructured.Unstructured, depth int) error {
	for _, owner := range owned.GetOwnerReferences() {
		kind := schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind)
		if kind.GroupKind() == podKind || slices.Contains(s.byOwner[owner.UID], claim) {
			continue
		}
		s.byOwner[owner.UID] = append(s.byOwner[owner.UID], claim)
		resource, served := s.job.catalog.Any(kind.GroupKind(), kind.Version)
		if !served || depth == 0 {
			continue
		}
		candidates, err := s.list(ctx, cluster.Query{Resource: resource, Namespace: claim.GetNamespace(), MetadataOnly: true})
		if i := slices.IndexFunc(candidates, func(c *unstructured.Unstructured) bool { return c.GetUID() == owner.UID }); i >= 0 {
			err = s.climb(ctx, claim, candidates[i], depth-1)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *claimSearch) list(ctx context.Context, query cluster.Query) ([]*unstructured.Unstructured, error) {
	objs, known := s.lists[query]
	if known {
		return objs, nil
	}
	objs, _, err := s.job.client.List(ctx, query)
	if s.lists[query] = objs; apierrors.IsForbidden(err) || apierrors.IsNotFound(err) {
		s.unchecked, err = true, nil
	}
	return objs, err
}

// spareClaimOwners decides anew on the items that own a PVC.
func (j *job) spareClaimOwners(items []*item, claims ownedClaims) {
	for _, it := range filter(items, (*item).awaitsRemoval) {
		if it.cascade = claims.byOwner[it.live.GetUID()]; len(it.cascade) > 0 {
			j.decideRemoval(it)
		}
		if claims.unchecked && (isCustom(it.ref.GroupKind()) || it.ref.GroupKind() == statefulSetKind) {
			j.note("PVCs could not be checked, so a deleted object may take one along; that needs the permission to list PVCs and their owners")
		}
	}
}

// decideCascade protects an object like the PVCs that it owns.
func (j *job) decideCascade(it *item, p policy) {
	asked := j.opts.IncludeProtected || p.expendable ||
		it.ref.GroupKind() == statefulSetKind && text(it.live, "spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted") == "Delete"
	var names []string
	protected := false
	for _, claim := range it.cascade {
		own := livePolicy(claim)
		mark := own.keepOnPrune
		if j.operation == OpDelete {
			mark = own.keepOnDelete
		}
		if mark != "" || j.operation != OpDelete && j.owns(claim) && j.staying[object.RefOf(claim)] != nil {
			it.keep("deleting it would delete the PVC " + claim.GetName() + ", which is to stay")
			return
		}
		names, protected = append(names, claim.GetName()), protected || !asked && !own.expendable
	}
	if it.note = "its PVCs are deleted with it: " + strings.Join(names, ", "); protected {
		it.keep("deleting it would delete the PVC " + strings.Join(names, ", ") + ", which takes --include-protected")
		it.status.Verdict.Next = deleteCommand(it)
	}
}
