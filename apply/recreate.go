package apply

import (
	"context"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"berth.dev/berth/internal/cluster"
)

// allowRecreation decides whether a change to immutable fields may be made by
// deleting the object and creating it again.
func (d *deploy) allowRecreation(ctx context.Context, it *item, immutable []string) error {
	fields := strings.Join(immutable, ", ")
	switch live := livePolicy(it.live); {
	case isProtected(it.ref.GroupKind()):
		return it.decline("%s cannot be changed, and berth never recreates a %s, as what it holds would be lost; undo the change or use a new name", fields, it.ref.Kind)
	case it.action == Adopted:
		return it.decline("%s cannot be changed, and berth does not recreate what it is adopting; adopt it as it is, then change it", fields)
	case !d.opts.Force && !it.policy.recreate && !live.recreate:
		return it.decline("%s cannot be changed; pass --force to delete the object and create it again", fields)
	}
	if claim, err := d.claimOwnedBy(ctx, it); err != nil {
		return err
	} else if claim != "" {
		return it.decline("%s cannot be changed, and recreating the object would delete its claim %s; undo the change or use a new name", fields, claim)
	}
	it.action, it.note = Recreated, fields+" cannot be changed in place"
	return nil
}

// claimOwnedBy names a claim that the garbage collector would delete along with
// the item. A StatefulSet's are orphaned instead.
func (d *deploy) claimOwnedBy(ctx context.Context, it *item) (string, error) {
	claims, served := d.catalog.Any(claimKind, "v1")
	if !served || it.ref.GroupKind() == statefulSetKind {
		return "", nil
	}
	live, err := d.listAll(ctx, claims, it.ref.Namespace)
	if apierrors.IsForbidden(err) && !isCustom(it.ref.GroupKind()) {
		return "", nil
	}
	if err != nil {
		return "", it.decline("cannot tell whether recreating it would delete a claim: %w", err)
	}
	owned := slices.IndexFunc(live, func(claim *unstructured.Unstructured) bool {
		return slices.ContainsFunc(claim.GetOwnerReferences(), func(owner metav1.OwnerReference) bool { return owner.UID == it.live.GetUID() })
	})
	if owned < 0 {
		return "", nil
	}
	return live[owned].GetName(), nil
}

// tryReplacement makes sure that the new object will be accepted before the old
// one is deleted. The server validates and admits a create before it finds the
// name taken, so "already exists" is the good answer.
func (d *deploy) tryReplacement(ctx context.Context, it *item) (cluster.Written, error) {
	if err := d.shape(ctx, it); err != nil {
		return cluster.Written{}, err
	}
	it.prepare = nil
	_, err := d.client.Create(ctx, it.resource, it.body, cluster.WriteOptions{Manager: fieldManager, DryRun: true})
	if apierrors.IsAlreadyExists(err) {
		err = nil
	}
	return cluster.Written{Object: it.body}, err
}

// clearAway deletes the object that an item replaces and waits until it is gone.
func (d *deploy) clearAway(ctx context.Context, it *item) error {
	if it.live.GetDeletionTimestamp() == nil {
		propagation := metav1.DeletePropagationForeground
		if it.ref.GroupKind() == statefulSetKind {
			// The new one takes the pods and claims back.
			propagation = metav1.DeletePropagationOrphan
		} else if layerOf(it.ref.GroupKind()) < workloadLayer {
			propagation = metav1.DeletePropagationBackground
		}
		gone, err := d.client.Delete(ctx, it.resource, it.ref.Namespace, it.ref.Name, metav1.DeleteOptions{
			Preconditions: metav1.NewUIDPreconditions(string(it.live.GetUID())), PropagationPolicy: &propagation,
		})
		if err != nil || gone {
			return err
		}
	}
	return awaitGone(ctx, it)
}
