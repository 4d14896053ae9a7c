package apply

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"berth.dev/berth/health"
	"berth.dev/berth/internal/cluster"
)

// maxRereads bounds the attempts to delete exactly the version that was
// checked. An object that changes all the time is then deleted by its UID.
const maxRereads = 3

// decideRemoval sets the action of a recorded item that is no longer wanted.
// An item that leaves the record, deleted or not, has forgotten set.
func (j *job) decideRemoval(it *item) {
	it.action, it.note, it.forgotten, it.releases = Pruned, "", false, false
	if it.unreachable != nil {
		it.keep(it.unreachable.Error())
		return
	}
	if it.live == nil {
		it.note, it.forgotten = "it was gone already", true
		return
	}
	policy := livePolicy(it.live)
	mark := policy.keepOnPrune
	if j.operation == OpDelete {
		mark = policy.keepOnDelete
	}
	switch owner := label(it.live, instanceLabel); {
	case !j.owns(it.live) && owner != "":
		it.letGo(fmt.Sprintf("it now belongs to the instance %s in namespace %s", owner, label(it.live, namespaceLabel)))
	case !j.owns(it.live) && it.entry.UID == it.live.GetUID() && it.entry.Desired == "" && it.entry.Fields != "":
		it.unreachable = errors.New("it lost the instance's labels in a write that did not succeed, as to a mutating webhook; apply again or delete it yourself")
		it.keep(it.unreachable.Error())
	case !j.owns(it.live):
		it.letGo("it does not carry the labels of this instance")
	case it.entry.Desired != "" && it.entry.UID != "" && it.entry.UID != it.live.GetUID():
		// After a write that was never confirmed, the other object may be that write's.
		it.letGo("it is not the object that berth applied, but another of the same name")
	case it.entry.Provisional && !it.givenUp:
		it.release("it was adopted by a run that did not pass, so it is released and not deleted")
	case mark != "":
		it.keep("it is marked " + mark)
		it.status.Verdict.Next = deleteCommand(it)
	case isProtected(it.ref.GroupKind()) && !j.opts.IncludeProtected && !policy.expendable:
		it.keep("a " + it.ref.Kind + " is deleted only with --include-protected")
		it.status.Verdict.Next = deleteCommand(it)
	case len(it.cascade) > 0:
		j.decideCascade(it, policy)
	}
}

// isWorthReporting is false for a recorded item that nobody expected to find:
// one that was never created, or was cleaned up after it had run.
func (it *item) isWorthReporting() bool {
	return it.action != Pruned || it.live != nil || it.entry.UID != "" && !it.entry.Hook && !it.entry.Completed
}

func (it *item) keep(reason string) { it.action, it.note = Kept, reason }

// letGo drops from the record an object that is not the instance's to delete.
func (it *item) letGo(reason string) { it.action, it.note, it.forgotten = Skipped, reason, true }

// release drops an object from the record once the instance's labels are off it.
func (it *item) release(reason string) { it.action, it.note, it.releases = Skipped, reason, true }

// releaseAll takes the instance's labels off the items that are to be released.
func (j *job) releaseAll(ctx context.Context, items []*item) error {
	return each(filter(items, func(it *item) bool { return it.releases }), func(it *item) error {
		// The tests keep it from touching an object that has changed hands.
		path := func(label string) string { return "/metadata/labels/" + strings.ReplaceAll(label, "/", "~1") }
		patch := fmt.Sprintf(`[{"op": "test", "path": %[1]q, "value": %[2]q}, {"op": "test", "path": %[3]q, "value": %[4]q}, {"op": "remove", "path": %[1]q}, {"op": "remove", "path": %[3]q}]`,
			path(instanceLabel), j.name, path(namespaceLabel), j.namespace)
		_, err := j.client.Patch(ctx, it.resource, it.live, types.JSONPatchType, []byte(patch), cluster.WriteOptions{Manager: fieldManager})
		if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsInvalid(err) {
			return fmt.Errorf("releasing %s: %w", it.ref, err)
		}
		it.releases, it.forgotten = false, true
		return nil
	})
}

func deleteCommand(it *item) []string {
	command := []string{"kubectl"}
	if it.ref.Namespace != "" {
		command = append(command, "-n", it.ref.Namespace)
	}
	return append(command, "delete", strings.TrimSuffix(it.definitionName(), "."), it.ref.Name)
}

func (j *job) diffPruned(items []*item) {
	for _, it := range filter(items, (*item).awaitsRemoval) {
		j.showChange(it, nil)
	}
}

func (it *item) awaitsRemoval() bool { return it.action == Pruned && !it.forgotten }

// remove deletes the items that are to be pruned, batch by batch. One that is
// refused does not stop the others, unless they may be what it depends on.
func (j *job) remove(ctx context.Context, items []*item) error {
	var stuck []*item
	errs := []error{j.releaseAll(ctx, items)}
	batches := removalBatches(items)
	for i, batch := range batches {
		layer := layerOf(batch[0].ref.GroupKind())
		if ctx.Err() != nil || len(stuck) > 0 && layer == foundationLayer || slices.ContainsFunc(stuck, (*item).needsController) {
			keepUnreached(batch)
			continue
		}
		if layer == foundationLayer {
			// An object may have been found to stay only when its turn came.
			spareContainers(items, nil)
		}
		errs = append(errs, j.removeBatch(ctx, batch, j.opts.Wait || layer == customLayer && i < len(batches)-1))
		stuck = append(stuck, filter(batch, func(it *item) bool { return it.status.Verdict.State != "" })...)
	}
	if expired(ctx) && len(stuck) > 0 || !slices.ContainsFunc(slices.Concat(batches...), func(it *item) bool { return it.action == Kept }) {
		return errors.Join(errs...)
	}
	return errors.Join(append(errs, context.Cause(ctx))...)
}

func keepUnreached(items []*item) {
	for _, it := range filter(items, (*item).awaitsRemoval) {
		it.keep("the deletions before it did not finish")
	}
}

// removeBatch asks for every deletion before it waits for any, since one object
// may go only with another, as a claim does with the workload that mounts it.
func (j *job) removeBatch(ctx context.Context, batch []*item, await bool) error {
	err := each(batch, func(it *item) error {
		gone, err := j.deleteChecked(ctx, it)
		if err != nil || gone || !await {
			return j.endRemoval(ctx, it, err)
		}
		j.announceTerminating(it)
		return nil
	})
	return errors.Join(err, j.awaitRemoval(ctx, batch))
}

func (j *job) announceTerminating(it *item) {
	it.setVerdict(health.Pending, "Terminating", "it is being deleted")
	if finalizers := it.live.GetFinalizers(); len(finalizers) > 0 {
		it.status.Verdict.Message = (&heldError{finalizers: finalizers}).Error()
	}
	j.announce(it)
}

// awaitRemoval waits for the items that are being deleted.
func (j *job) awaitRemoval(ctx context.Context, items []*item) error {
	return each(filter(items, (*item).awaitsRemoval), func(it *item) error { return j.endRemoval(ctx, it, awaitGone(ctx, it)) })
}

func (j *job) endRemoval(ctx context.Context, it *item, err error) error {
	defer j.announce(it)
	switch {
	case err == nil:
		if it.action == Pruned {
			it.forgotten, it.status.Verdict = true, health.Verdict{}
		}
		return nil
	case ctx.Err() != nil:
		it.keep("it stays in the record")
		it.setVerdict(health.Pending, "Terminating", err.Error())
		return nil
	}
	// An admission webhook's denial may quote the object, or an earlier form of it.
	if j.shareHistory(); it.ref.GroupKind() == secretKind {
		_, _ = j.client.Get(ctx, it.resource, it.ref.Namespace, it.ref.Name)
	}
	it.keep("it stays in the record")
	it.setVerdict(health.Failed, "NotDeleted", err.Error())
	return fmt.Errorf("deleting %s: %w", it.ref, err)
}

// deleteChecked deletes the very version of the object that was found fit for
// it. If it has changed since, it is judged again: it may have been adopted by
// another instance, or marked to be kept, during a long wait.
func (j *job) deleteChecked(ctx context.Context, it *item) (gone bool, err error) {
	for rereads := 0; it.awaitsRemoval(); rereads++ {
		preconditions := metav1.NewUIDPreconditions(string(it.live.GetUID()))
		if rereads < maxRereads {
			preconditions.ResourceVersion = new(it.live.GetResourceVersion())
		}
		gone, err = j.client.Delete(ctx, it.resource, it.ref.Namespace, it.ref.Name, metav1.DeleteOptions{
			Preconditions: preconditions, PropagationPolicy: new(metav1.DeletePropagationBackground),
		})
		if !apierrors.IsConflict(err) && !cluster.IsUnserved(err) || rereads > maxRereads {
			return gone, err
		}
		if err := j.readOne(ctx, it); err != nil {
			return false, err
		}
		j.decideRemoval(it)
	}
	return true, it.unreachable
}
