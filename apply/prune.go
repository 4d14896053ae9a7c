package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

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
		case d.rollbackTo != 0 && it.entry.Adopted > d.rollbackTo && it.live != nil && !it.forgotten:
			it.release("it was there before berth adopted it, so it is released and not deleted")
		case !it.awaitsRemoval():
		case skipped[it.ref] != nil:
			it.keep("its annotations say to leave it alone")
		case d.wantedElsewhere(it.ref):
			it.keep("it moves to the instance " + d.wanted[it.ref])
		case d.rollbackTo != 0 && (it.ref.GroupKind() == jobKind || it.entry.Hook && it.ref.GroupKind() == podKind) && d.hasFailed(it):
			it.keep("it has failed, and stays for its log; the next apply prunes it")
		case d.referrers.of(it.ref) != "":
			it.keep(d.referrers.of(it.ref) + " in the input refers to it")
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
		return d.releaseAll(ctx, d.stale)
	}
	d.emit(Event{Phase: Pruning, Total: len(d.items)})
	if err := errors.Join(d.followDefinitions(ctx), d.spareNeeded(ctx)); err != nil {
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
		err := d.spareProtected(ctx)
		spareContainers(d.stale, d.items)
		return err
	}
	return nil
}

// followDefinitions reads the stale objects anew whose CRDs this run has changed.
func (d *deploy) followDefinitions(ctx context.Context) error {
	return each(filter(d.stale, (*item).awaitsRemoval), func(it *item) error {
		crd := d.graph.definitions[it.ref.GroupKind()]
		if crd == nil || crd.written.IsZero() {
			return nil
		}
		if _, served := definedResources([]object.Object{crd.desired})[it.resource.GroupVersionKind]; served {
			return nil
		}
		for start := time.Now(); ; {
			var err error
			it.unreachable = nil
			if it.live, err = d.readThrough(ctx, it, crd.desired.Unstructured); err != nil {
				return err
			}
			if it.unreachable == nil || len(definedResources([]object.Object{crd.desired})) == 0 || time.Since(start) > catchUpTime || cluster.Sleep(ctx, cluster.Backoff(1)) != nil {
				d.decideRemoval(it)
				return nil
			}
		}
	})
}

func (d *deploy) spareProtected(ctx context.Context) error {
	claims, err := d.readClaims(ctx, filter(d.stale, (*item).awaitsRemoval))
	d.spareClaimOwners(d.stale, claims)
	return errors.Join(err, d.spareOthers(ctx, d.stale))
}

// checkIntent refuses an input that looks like another instance's, or like this
// one's in the wrong namespace.
func (d *deploy) checkIntent() error {
	if d.opts.PruneAll || d.rollbackTo != 0 {
		return nil
	}
	input := slices.Concat(d.items, d.dormant, d.skipped)
	inInput, keepsAny, keepsNamespaced := indexByRef(input), false, false
	for _, entry := range d.record.Contents.Entries {
		if inInput[entry.Ref] != nil {
			keepsAny, keepsNamespaced = true, keepsNamespaced || entry.Namespace != ""
		}
	}
	if keepsNamespaced {
		return nil
	}
	for _, it := range filter(d.stale, func(it *item) bool { return it.awaitsRemoval() && !it.unclaimed && runsPods(it) }) {
		i := slices.IndexFunc(input, func(other *item) bool {
			return other.ref.GroupKind() == it.ref.GroupKind() && other.ref.Name == it.ref.Name
		})
		cause := "check that the instance name and the input belong together"
		if i >= 0 {
			cause = fmt.Sprintf("the input has it in namespace %s, as when a chart is rendered without -n %s", input[i].ref.Namespace, it.ref.Namespace)
		} else if keepsAny {
			continue
		}
		return fmt.Errorf("this run keeps nothing that instance %s has deployed, and would prune the running %s: %s; if you mean it, pass --prune-all", d.name, it.ref, cause)
	}
	return nil
}

func runsPods(it *item) bool {
	switch kind := it.ref.GroupKind(); {
	case kind == podKind:
		return text(it.live, "status", "phase") == "Running"
	case kind == jobKind:
		active, _, _ := unstructured.NestedInt64(it.live.Object, "status", "active")
		return active > 0
	case kind.Group == "apps" || kind.Group == "" && kind.Kind == "ReplicationController":
		replicas, _ := replicasPath.Get(it.live.Object)
		return replicas != int64(0) && kind.Kind != "ControllerRevision"
	}
	return false
}

// referrers names, for each object that the input refers to, one that does.
type referrers map[object.Ref]string

func (r referrers) add(items []*item) {
	for _, it := range filter(items, func(it *item) bool { return it.desired.Unstructured != nil }) {
		name := it.ref.Kind + "/" + it.ref.Name
		for _, reference := range object.References(it.desired.Unstructured) {
			// An HPA acts on its target and a binding on its subjects: neither needs them.
			if it.ref.Group != autoscalerKind.Group && (it.ref.Group != rbacGroup || reference.Group == rbacGroup) {
				r[reference.Ref] = name
			}
		}
		if isCustom(it.ref.GroupKind()) {
			visitNamedRefs(it.desired.Object["spec"], func(field string, ref map[string]any) {
				kind, _ := ref["kind"].(string)
				target, _ := ref["name"].(string)
				namespace, _ := ref["namespace"].(string)
				for _, known := range []string{"Secret", "ConfigMap", "ServiceAccount"} {
					if kind == "" && strings.Contains(strings.ToLower(field), strings.ToLower(known)) {
						kind = known
					}
				}
				r[object.Ref{Group: anyGroup, Kind: kind, Namespace: cmp.Or(namespace, it.ref.Namespace), Name: target}] = name
			})
		}
	}
}

// anyGroup stands in where a custom resource names only a kind.
const anyGroup = "*"

func (r referrers) of(ref object.Ref) string {
	return cmp.Or(r[ref], r[object.Ref{Group: anyGroup, Kind: ref.Kind, Namespace: ref.Namespace, Name: ref.Name}])
}

func (d *deploy) spareNeeded(ctx context.Context) error {
	err := d.spareProtected(ctx)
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
	for _, it := range filter(d.stale, func(it *item) bool { return it.releases }) {
		it.keep("it is released once a run passes")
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
