package apply

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"berth.dev/berth/internal/fieldset"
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

// findFormerApps follows the marks of the objects that are adopted to the records
// of other tools, and takes in the rest of what those list.
func (d *deploy) findFormerApps(ctx context.Context, adopted []*item) error {
	var leads []inventory.Takeover
	for _, it := range adopted {
		owner, _ := foreign.OwnerOf(it.live)
		for _, app := range owner.Apps {
			leads = append(leads, takeoverOf(app, it.ref.Namespace))
		}
		d.takesOver = d.takesOver || layerOf(it.ref.GroupKind()) == workloadLayer && !it.isHook()
	}
	if d.timoni != nil {
		leads = append(leads, takeoverOf(d.timoni.App, d.namespace))
	}
	if d.rollbackTo == 0 {
		// The marks that led to these are gone.
		leads = append(leads, d.record.Contents.Takeovers...)
	}
	for _, lead := range leads {
		app := foreign.App{Tool: foreign.Tool(lead.Tool), Name: lead.Name, Namespace: lead.Namespace}
		if slices.Contains(d.formerApps, app) {
			continue
		}
		d.formerApps = append(d.formerApps, app)
		if err := d.inherit(ctx, app, lead.SeenIn); err != nil {
			return fmt.Errorf("taking over from %s: %w", app, err)
		}
	}
	d.installed = d.record.Contents.Installed || d.takesOver
	return nil
}

func takeoverOf(app foreign.App, seenIn string) inventory.Takeover {
	return inventory.Takeover{Tool: string(app.Tool), Name: app.Name, Namespace: app.Namespace, SeenIn: seenIn}
}

func (d *deploy) planTakeover(ctx context.Context) error {
	for _, it := range d.stale {
		it.unclaimed = it.unclaimed || it.isPromised()
	}
	adopted := filter(d.items, func(it *item) bool { return it.unclaimed })
	if err := d.findFormerApps(ctx, adopted); err != nil {
		return err
	}
	d.planPruneOfClaimed()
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
	others := filter(d.otherMembers(former), func(it *item) bool { return !d.wantedElsewhere(it.ref) })
	if err := d.readLive(ctx, others); err != nil {
		return err
	}
	if err := errors.Join(d.readUnlisted(ctx, others), d.readWhole(ctx, others)); err != nil {
		return err
	}
	left := filter(others, func(it *item) bool { return it.live != nil && app.Owns(it.live) && label(it.live, instanceLabel) == "" })
	sameName := former.name == d.name && slices.ContainsFunc(former.Storage, func(ref object.Ref) bool { return ref.Namespace == d.namespace })
	switch {
	case !sameName && len(left) > 0:
		d.note(fmt.Sprintf("only %d of the %d objects of %s are in the input, so that app stays, with %s; take the adopted ones out of its source before it runs again, or it may delete them",
			len(former.members)-len(others), len(former.members), app, namesOf(left)))
		return nil
	case sameName && app.Tool != foreign.Helm:
		d.takeIn(left)
	case len(left) > 0:
		// A chart that was rendered without the cluster may lack objects that the release needs.
		d.note(fmt.Sprintf("these objects of %s are not in the input; they stay as they are, and berth never deletes them: %s", app, namesOf(left)))
	}
	d.takesOver, d.takeovers = true, append(d.takeovers, takeoverOf(app, namespace))
	d.formerRecords = append(d.formerRecords, former.Storage...)
	d.note(fmt.Sprintf("%s is taken over; its record is removed once the gate has passed", app))
	return nil
}

// takeIn makes the old app's other objects the instance's, to be pruned.
func (d *deploy) takeIn(left []*item) {
	listed := indexByRef(d.stale)
	for _, it := range left {
		if listed[it.ref] == nil {
			it.entry.UID, it.unclaimed, it.givenUp = it.live.GetUID(), true, true
			d.stale = append(d.stale, it)
		}
	}
	for _, it := range listed {
		it.givenUp = it.givenUp || it.entry.Inherited
	}
}

func namesOf(items []*item) string {
	const shown = 50
	var names []string
	for _, it := range items[:min(len(items), shown)] {
		names = append(names, it.ref.Kind+"/"+it.ref.Name)
	}
	if len(items) > shown {
		names = append(names, fmt.Sprintf("and %d more", len(items)-shown))
	}
	return strings.Join(names, ", ")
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
	if len(unclaimed)+len(d.takeovers) > 0 {
		d.planPrune()
	}
}

// baseline returns what ran before a takeover, as an input to go back to, and
// whether this run must store it. A run that was cut short has done so already
// if it got to label anything.
func (d *deploy) baseline(ctx context.Context) (object.Instance, bool, error) {
	before := object.Instance{Source: object.Source{Kind: object.Manifests, Location: "before the takeover"}}
	all, unclaimed := slices.Concat(d.items, d.stale), d.unclaimed()
	if !d.takesOver || len(unclaimed) == 0 || d.rollbackTo != 0 ||
		slices.ContainsFunc(all, func(it *item) bool { return it.entry.Provisional && it.live != nil && d.owns(it.live) }) &&
			slices.ContainsFunc(d.record.Revisions, func(r inventory.Revision) bool { return r.Baseline }) {
		return before, false, nil
	}
	if good := d.record.LastGood(func(inventory.Revision) bool { return true }); good != nil && !good.Baseline {
		own, err := d.store.Instance(ctx, d.record, *good)
		if err != nil {
			return before, false, err
		}
		adopted := indexByRef(unclaimed)
		before.Secrets, before.HealthRules = own.Secrets, own.HealthRules
		before.Objects = filter(own.Objects, func(obj object.Object) bool {
			return sibling(adopted, object.RefOf(obj.Unstructured), d.namespace) == nil
		})
	}
	for _, it := range filter(unclaimed, func(it *item) bool { return !it.isHook() }) {
		before.Objects = append(before.Objects, object.Object{Unstructured: manifestOf(it.live)})
	}
	return before, len(before.Objects) > 0, nil
}

// manifestOf returns what people and deploy tools have set in a live object.
func manifestOf(live *unstructured.Unstructured) *unstructured.Unstructured {
	owner, _ := foreign.OwnerOf(live)
	byPeople := func(write fieldset.Write) bool {
		return yields(write.Manager) || slices.Contains(owner.Managers, write.Manager)
	}
	known := slices.ContainsFunc(slices.Collect(fieldset.Writes(live)), byPeople)
	manifest := fieldset.Extract(live, func(write fieldset.Write) bool {
		return !write.OfStatus() && (byPeople(write) || !known && write.Manager != "kube-controller-manager")
	})
	if data, has := live.Object["data"]; has && live.GetKind() == secretKind.Kind && text(live, "type") != "kubernetes.io/service-account-token" {
		// Nobody owns the keys that were applied as stringData.
		manifest.Object["data"] = data
	}
	manifest.SetLabels(withoutMarks(manifest.GetLabels(), append(owner.Labels, instanceLabel, namespaceLabel), nil))
	manifest.SetAnnotations(withoutMarks(manifest.GetAnnotations(), owner.Annotations, nil))
	return manifest
}

// completeTakeover follows an apply that passed. What it has adopted is the
// instance's from now on, and the old tools can no longer delete it.
func (d *deploy) completeTakeover(ctx context.Context) error {
	if d.rollbackTo != 0 {
		return nil
	}
	for _, ref := range d.formerRecords {
		resource, _ := d.catalog.Any(ref.GroupKind(), "v1")
		if _, err := d.client.Delete(ctx, resource, ref.Namespace, ref.Name, metav1.DeleteOptions{}); err != nil {
			return fmt.Errorf("removing the former record %s: %w", ref, err)
		}
	}
	d.takeovers = nil
	for _, it := range slices.Concat(d.items, filter(d.stale, func(it *item) bool { return it.givenUp })) {
		it.entry.Provisional, it.entry.Inherited = false, false
	}
	return nil
}

// takeOver labels the adopted objects, once berth's record lists them all.
func (d *deploy) takeOver(ctx context.Context) error {
	unclaimed := d.unclaimed()
	if len(unclaimed) == 0 {
		return nil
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
