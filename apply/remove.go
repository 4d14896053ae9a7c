package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.dev/berth/health"
)

// maxRereads bounds the attempts to delete exactly the version that was
// checked. An object that changes all the time is then deleted by its UID.
const maxRereads = 3

// decideRemoval sets the action of a recorded item that is no longer wanted.
// An item that leaves the record, deleted or not, has forgotten set.
func (j *job) decideRemoval(it *item) {
	it.action, it.note, it.forgotten = Pruned, "", false
	if it.stream == nil && j.catalog.Broken(it.ref.Group) {
		it.keep(notServed(j.catalog, it.resource.GroupVersionKind).Error())
		it.unreachable = true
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
	case !j.owns(it.live):
		it.letGo("it does not carry the labels of this instance")
	case it.entry.UID != "" && it.entry.UID != it.live.GetUID():
		it.letGo("it is not the object that berth applied, but another of the same name")
	case mark != "":
		it.keep("it is marked " + mark)
		it.status.Verdict.Next = deleteCommand(it)
	case isProtected(it.ref.GroupKind()) && !j.opts.IncludeProtected && !policy.expendable:
		it.keep("a " + it.ref.Kind + " is deleted only with --include-protected")
		it.status.Verdict.Next = deleteCommand(it)
	}
}

func (it *item) keep(reason string) { it.action, it.note = Kept, reason }

// letGo drops from the record an object that is not the instance's to delete.
func (it *item) letGo(reason string) { it.action, it.note, it.forgotten = Skipped, reason, true }

func deleteCommand(it *item) []string {
	command := []string{"kubectl"}
	if it.ref.Namespace != "" {
		command = append(command, "-n", it.ref.Namespace)
	}
	return append(command, "delete", strings.TrimSuffix(it.resource.Plural+"."+it.ref.Group, "."), it.ref.Name)
}

// spareContainers keeps a Namespace or a CRD whose deletion would take along
// an object that is to stay.
func spareContainers(leaving, staying []*item) {
	namespaces, definitions := map[string]*item{}, map[string]*item{}
	for _, it := range slices.Concat(staying, filter(leaving, func(it *item) bool { return it.action != Pruned })) {
		namespaces[it.ref.Namespace], definitions[it.resource.Plural+"."+it.ref.Group] = it, it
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

func (j *job) diffPruned(ctx context.Context, items []*item) error {
	if !j.opts.Diff {
		return nil
	}
	pruned := filter(items, (*item).awaitsRemoval)
	err := j.readWhole(ctx, pruned)
	for _, it := range pruned {
		j.showChange(it, nil)
	}
	return err
}

func (it *item) awaitsRemoval() bool { return it.action == Pruned && !it.forgotten }

// removalRank orders deletions, highest first: against the declared order, and
// within it custom resources before their controllers, webhooks before their
// backends, and rights last. What holds other objects goes after all of them.
func removalRank(it *item) [2]int {
	switch layer := layerOf(it.ref.GroupKind()); layer { //nolint:exhaustive // the others keep their place
	case foundationLayer:
		return [2]int{-1, 0}
	case workloadLayer:
		// A pod is indifferent to losing its ConfigMap while it shuts down.
		return [2]int{it.entry.Order, int(supportLayer)}
	default:
		return [2]int{it.entry.Order, int(layer)}
	}
}

// remove deletes the items that are to be pruned, rank by rank. One that is
// refused does not stop the others, unless they may be what it depends on.
func (j *job) remove(ctx context.Context, items []*item) error {
	ranks := map[[2]int][]*item{}
	for _, it := range filter(items, (*item).awaitsRemoval) {
		ranks[removalRank(it)] = append(ranks[removalRank(it)], it)
	}
	order := slices.SortedFunc(maps.Keys(ranks), func(a, b [2]int) int { return cmp.Or(b[0]-a[0], b[1]-a[1]) })
	var (
		errs    []error
		blocker *item
	)
	for i, rank := range order {
		group := ranks[rank]
		if blocker != nil && (isCustom(blocker.ref.GroupKind()) || rank[0] < 0) || ctx.Err() != nil {
			for _, it := range group {
				it.keep("the deletions before it did not finish")
			}
			continue
		}
		await := j.opts.Wait || i < len(order)-1 && rank[1] == int(customLayer)
		errs = append(errs, each(group, func(it *item) error { return j.removeOne(ctx, it, await) }))
		if stuck := slices.IndexFunc(group, func(it *item) bool { return it.status.Verdict.State != "" }); stuck >= 0 && (blocker == nil || rank[1] == int(customLayer)) {
			blocker = group[stuck]
		}
	}
	if expired(ctx) && blocker != nil {
		return errors.Join(errs...)
	}
	return errors.Join(append(errs, context.Cause(ctx))...)
}

func (j *job) removeOne(ctx context.Context, it *item, await bool) error {
	defer j.announce(it)
	gone, err := j.deleteChecked(ctx, it)
	if err == nil && !gone && await {
		it.setVerdict(health.Pending, "Terminating", "it is being deleted")
		if finalizers := it.live.GetFinalizers(); len(finalizers) > 0 {
			it.status.Verdict.Message = (&heldError{finalizers: finalizers}).Error()
		}
		j.announce(it)
		err = awaitGone(ctx, it)
	}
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
		if !apierrors.IsConflict(err) || rereads > maxRereads {
			return gone, err
		}
		if err := j.readOne(ctx, it); err != nil {
			return false, err
		}
		j.decideRemoval(it)
	}
	return true, nil
}
