package apply

import (
	"context"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.dev/berth/inventory"
	"berth.dev/berth/inventory/foreign"
	"berth.dev/berth/object"
)

// formerRunTime is how long a run of another tool that has not ended is taken to
// be alive. None of them holds a lock, so a killed run looks the same.
const formerRunTime = 10 * time.Minute

// findPredecessor looks for a timoni instance that this one continues: the same
// name, module and bundle. Its objects are adopted with no flag.
func (d *deploy) findPredecessor(ctx context.Context) error {
	if d.instance.Source.Kind != object.Module || d.record.Contents.Installed {
		return nil
	}
	instance, err := d.readTimoni(ctx, d.namespace, d.name)
	if instance != nil && instance.Source.Module == d.instance.Source.Module && instance.Bundle == d.instance.Bundle {
		d.timoni = instance
	}
	return err
}

// mayTakeOver reports whether the run should look for existing objects before it
// plans. It matters to hooks whether a first run is an install or a takeover.
func (d *deploy) mayTakeOver() bool {
	return !d.record.Contents.Installed && (d.timoni != nil || d.opts.OverwriteOwnership && slices.ContainsFunc(d.items, (*item).isHook))
}

// planTakeover follows the marks of the adopted objects to the records of other
// tools, and takes in the rest of what those list.
func (d *deploy) planTakeover(ctx context.Context) error {
	for _, it := range d.stale {
		it.unclaimed = it.isPromised()
	}
	adopted := filter(d.items, func(it *item) bool { return it.unclaimed })
	var seen []foreign.App
	for _, it := range adopted {
		owner, _ := foreign.OwnerOf(it.live)
		for _, app := range owner.Apps {
			if slices.Contains(seen, app) {
				continue
			}
			seen = append(seen, app)
			if err := d.inherit(ctx, app, it.ref.Namespace); err != nil {
				return fmt.Errorf("taking over from %s: %w", app, err)
			}
		}
	}
	if d.timoni != nil && !slices.Contains(seen, d.timoni.App) {
		if err := d.inherit(ctx, d.timoni.App, d.namespace); err != nil {
			return err
		}
	}
	d.planPruneOfClaimed()
	if err := d.diffPruned(ctx, filter(d.stale, func(it *item) bool { return it.unclaimed })); err != nil {
		return err
	}
	return each(adopted, func(it *item) error {
		if it.action != Adopted || it.unvalidated {
			return nil
		}
		return d.explain(ctx, it, d.foresee(ctx, it))
	})
}

func (d *deploy) inherit(ctx context.Context, app foreign.App, namespace string) error {
	if app.Tool.Reconciles() {
		d.note(fmt.Sprintf("%s takes its objects back unless it is suspended or they leave its source", app))
	}
	former, err := d.readFormer(ctx, app, namespace)
	if former == nil || err != nil {
		return err
	}
	// timoni leaves a run unfinished whenever it times out, and does not say when that was.
	if former.Unfinished != "" && app.Tool != foreign.Timoni && time.Since(former.Time) < formerRunTime {
		return fmt.Errorf("it is in mid-run (%s); wait for that to end or, if it was killed, until it is %s old", former.Unfinished, formerRunTime)
	}
	others := d.otherMembers(former)
	if !d.succeeds(former, others) {
		d.note(fmt.Sprintf("only %d of the %d objects of %s are in the input, so that app stays; take them out of its source before it runs again, or it may delete them",
			len(former.members)-len(others), len(former.members), app))
		return nil
	}
	others = filter(others, func(it *item) bool { return !d.wantedElsewhere(it.ref) })
	if err := d.readLive(ctx, others); err != nil {
		return err
	}
	if err := d.readUnlisted(ctx, others); err != nil {
		return err
	}
	listed := indexByRef(d.stale)
	for _, it := range others {
		if it.live != nil && listed[it.ref] == nil && app.Owns(it.live) && label(it.live, instanceLabel) == "" {
			it.entry.UID, it.unclaimed = it.live.GetUID(), true
			d.stale = append(d.stale, it)
		}
	}
	d.formerRecords = append(d.formerRecords, former.Storage...)
	d.note(fmt.Sprintf("%s is taken over: its objects join this instance and its record is removed", app))
	return nil
}

// succeeds reports whether the instance stands for the whole of an app, whose
// other members it may then prune. Whoever moves a few objects out of a large
// app does not mean that. Nor does who installs the same software in a second
// namespace, where it shares only the likes of its ClusterRoles with the first.
func (d *deploy) succeeds(former *formerApp, others []*item) bool {
	if former.name == d.name && slices.ContainsFunc(former.Storage, func(ref object.Ref) bool { return ref.Namespace == d.namespace }) {
		return true
	}
	sharedIn := map[string]bool{"": true}
	for _, member := range former.members {
		if d.byRef[member.Ref] != nil {
			sharedIn[member.Namespace] = true
		}
	}
	return len(former.members) > 2*len(others) && !slices.ContainsFunc(others, func(it *item) bool { return !sharedIn[it.ref.Namespace] })
}

// otherMembers returns an app's objects that are not in the input.
func (d *deploy) otherMembers(former *formerApp) []*item {
	inInput := indexByRef(slices.Concat(d.items, d.skipped, d.dormant))
	var entries []inventory.Entry
	for _, member := range former.members {
		if resource, served := d.catalog.Any(member.GroupKind(), member.Version); served && !resource.Namespaced {
			member.Namespace = ""
		}
		if inInput[member.Ref] == nil {
			entries = append(entries, inventory.Entry{Ref: member.Ref, Version: member.Version, Stale: true})
		}
	}
	return d.recordedItems(entries)
}

// planPruneOfClaimed plans the pruning as it will be once the claims are written.
func (d *deploy) planPruneOfClaimed() {
	unclaimed := filter(d.stale, func(it *item) bool { return it.unclaimed })
	for _, it := range unclaimed {
		live := it.live
		defer func() { it.live = live }()
		it.live = live.DeepCopy()
		it.live.SetLabels(d.withOwnLabels(live.GetLabels()))
	}
	if len(unclaimed) > 0 {
		d.planPrune()
	}
}

// takeOver runs once berth's record lists every object. The old records go
// first: while any object still bears its old marks a later run finds them
// again, whereas one that outlived the marks would never be found, and Helm's
// could still uninstall everything.
func (d *deploy) takeOver(ctx context.Context) error {
	for _, ref := range d.formerRecords {
		resource, _ := d.catalog.Any(ref.GroupKind(), "v1")
		if _, err := d.client.Delete(ctx, resource, ref.Namespace, ref.Name, metav1.DeleteOptions{}); err != nil {
			return fmt.Errorf("removing the former record %s: %w", ref, err)
		}
	}
	unclaimed := d.unclaimed()
	if len(unclaimed) == 0 {
		return nil
	}
	if d.claimed == nil {
		d.claimed = map[object.Ref]bool{}
	}
	for _, it := range unclaimed {
		d.claimed[it.ref] = true
	}
	if err := each(unclaimed, func(it *item) error { return d.claim(ctx, it) }); err != nil {
		return err
	}
	// A claim may have met a later version of its object than the plan did.
	d.planPrune()
	return nil
}

func (d *deploy) unclaimed() []*item {
	return filter(slices.Concat(d.items, d.stale), func(it *item) bool { return it.unclaimed })
}
