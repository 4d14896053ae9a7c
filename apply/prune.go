package apply

import (
	"context"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"berth.dev/berth/health"
	"berth.dev/berth/internal/cluster"
	"berth.dev/berth/inventory"
	"berth.dev/berth/object"
)

// planPrune decides what becomes of each stale object if the gate passes.
func (d *deploy) planPrune() {
	// One object can be served under two groups, and so have two references.
	current := map[types.UID]bool{}
	for _, it := range d.items {
		if it.live != nil {
			current[it.live.GetUID()] = true
		}
		current[it.entry.UID] = true
	}
	skipped := indexByRef(d.skipped)
	for _, it := range d.stale {
		d.decideRemoval(it)
		switch {
		case it.live != nil && current[it.live.GetUID()]:
			it.letGo("it is in the input under another API group")
		case !it.awaitsRemoval():
		case skipped[it.ref] != nil:
			it.keep("its annotations say to leave it alone")
		case d.wantedElsewhere(it.ref):
			it.keep("it moves to the instance " + d.wanted[it.ref])
		case d.rollbackTo != 0 && d.claimed[it.ref]:
			it.keep("it was there before the failed run adopted it")
		case !d.opts.Prune:
			it.keep("pruning is turned off")
		case it.ref.GroupKind() == namespaceKind && it.ref.Name == d.namespace:
			it.keep("it holds the record of the instance")
		case it.ref.GroupKind() == namespaceKind && d.otherInstanceIn(it.ref.Name) != "":
			it.keep("the instance " + d.otherInstanceIn(it.ref.Name) + " has objects in it")
		case it.entry.Generated && it.whole && d.isRunning(it):
			it.keep("it is still running")
		}
	}
	spareContainers(d.stale, d.items)
}

// wantedElsewhere reports whether another instance of the bundle has the object in its input.
func (d *deploy) wantedElsewhere(ref object.Ref) bool {
	return d.wanted[ref] != "" && d.wanted[ref] != d.name
}

// otherInstanceIn names another instance of the bundle with objects in a namespace, or "".
func (d *deploy) otherInstanceIn(namespace string) (first string) {
	for ref, name := range d.wanted {
		if ref.Namespace == namespace && name != d.name && (first == "" || name < first) {
			first = name
		}
	}
	return first
}

// prune deletes the stale objects. Those that pods still rely on are left for a
// later run, unless the user has asked for them to go first.
func (d *deploy) prune(ctx context.Context) error {
	if !slices.ContainsFunc(d.stale, (*item).awaitsRemoval) {
		return nil
	}
	d.emit(Event{Phase: Pruning, Total: len(d.items)})
	if err := d.spareNeeded(ctx); err != nil {
		return err
	}
	return d.remove(ctx, d.stale)
}

// spareAgain keeps what the last run kept, if it is still needed, so that an
// unchanged input plans no deletion and makes no revision for it.
func (d *deploy) spareAgain(ctx context.Context) error {
	if latest := d.record.Latest(); latest != nil && latest.Outcome == inventory.Ready && latest.Digest == d.digest && !d.changesObjects() {
		return d.spareNeeded(ctx)
	}
	if d.opts.DryRun {
		// A real run asks when it prunes. Which pods will be left by then cannot be foreseen.
		return d.spareOthers(ctx, d.stale)
	}
	return nil
}

func (d *deploy) spareNeeded(ctx context.Context) error {
	err := d.spareOthers(ctx, d.stale)
	if err == nil && !d.opts.PruneFirst {
		err = d.spareUsed(ctx)
	}
	spareContainers(d.stale, d.items)
	return err
}

// holdBack keeps every stale object, since the run did not pass.
func (d *deploy) holdBack() {
	for _, it := range filter(d.stale, (*item).awaitsRemoval) {
		it.keep("it is pruned once a run passes")
	}
}

func (d *deploy) spareUsed(ctx context.Context) error {
	byNamespace := map[string][]*item{}
	for _, it := range filter(d.stale, (*item).awaitsRemoval) {
		if it.ref.Group == "" && slices.Contains([]string{"ConfigMap", "Secret", "ServiceAccount", claimKind.Kind}, it.ref.Kind) {
			byNamespace[it.ref.Namespace] = append(byNamespace[it.ref.Namespace], it)
		}
	}
	return each(slices.Collect(maps.Keys(byNamespace)), func(namespace string) error {
		users, err := d.usersIn(ctx, namespace)
		if apierrors.IsForbidden(err) {
			// With every workload rolled out, only others' pods could still use them.
			err = nil
			if held := slices.IndexFunc(d.items, mayHaveOldPods); held >= 0 {
				for _, it := range byNamespace[namespace] {
					users[it.ref] = d.items[held].ref.String() + ", for all berth may see,"
				}
			}
		}
		for _, it := range byNamespace[namespace] {
			if user := users[it.ref]; user != "" {
				it.keep(user + " still uses it; a later run prunes it")
			}
		}
		return err
	})
}

func mayHaveOldPods(it *item) bool {
	state := it.status.Verdict.State
	// Before the gate has run there is no state, and the prune will ask again.
	return layerOf(it.ref.GroupKind()) == workloadLayer && state != health.Ready && state != ""
}

// usersIn maps what running pods and scaled-up ReplicaSets refer to, to one of
// them. Those that go with a stale workload do not count.
func (d *deploy) usersIn(ctx context.Context, namespace string) (map[object.Ref]string, error) {
	var found [2][]*unstructured.Unstructured
	err := each([]int{0, 1}, func(i int) (err error) {
		if resource, served := d.catalog.Any([]schema.GroupKind{replicaSetKind, podKind}[i], "v1"); served {
			// A list of its own, since a stream may not have been kept up to date.
			found[i], _, err = d.client.List(ctx, cluster.Query{Resource: resource, Namespace: namespace})
		}
		return err
	})
	leaving := map[types.UID]bool{}
	for _, it := range d.stale {
		if it.action == Pruned && it.live != nil {
			leaving[it.live.GetUID()] = true
		}
	}
	users := map[object.Ref]string{}
	// ReplicaSets come first, so that leaving passes from owner to owned.
	for _, user := range slices.Concat(found[0], found[1]) {
		for _, owner := range user.GetOwnerReferences() {
			leaving[user.GetUID()] = leaving[user.GetUID()] || leaving[owner.UID]
		}
		if !leaving[user.GetUID()] && isRunning(user) {
			for _, reference := range object.References(user) {
				users[reference.Ref] = user.GetKind() + "/" + user.GetName()
			}
		}
	}
	return users, err
}

func isRunning(user *unstructured.Unstructured) bool {
	if user.GetDeletionTimestamp() != nil {
		return false
	}
	if user.GetKind() == podKind.Kind {
		phase := text(user, "status", "phase")
		return phase != "Succeeded" && phase != "Failed"
	}
	replicas, _, _ := unstructured.NestedInt64(user.Object, "spec", "replicas")
	return replicas > 0
}
