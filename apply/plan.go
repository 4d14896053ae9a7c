package apply

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"berth.dev/berth/internal/fieldset"
	"berth.dev/berth/inventory"
	"berth.dev/berth/inventory/foreign"
	"berth.dev/berth/object"
)

// plan is what a run has found it must do. A run that loses the race for the
// lock throws it away and makes another.
type plan struct {
	items []*item
	byRef map[object.Ref]*item
	// stale are in the record and no longer in the input.
	stale []*item
	// skipped are in the input, with an annotation that says not to apply them.
	skipped []*item
	// postponed are of kinds that an earlier instance of the bundle may install.
	postponed []object.Object
	// dormant are the hooks that this run does not call for.
	dormant []*item
	graph   *graph
	// refusals wait for the dry runs, which find the other objects that are someone else's.
	refusals []error
	// digest sums up the input.
	digest string
	// installed says that the instance has passed before, or is being taken over.
	installed bool
	// resumesHooks says that the last run, of the same input, left a hook running.
	resumesHooks bool
	// timoni is the instance that this one continues, and formerRecords are the
	// objects in which other tools have recorded what this run takes over.
	timoni        *foreign.TimoniInstance
	formerRecords []object.Ref
	// formerApps have been looked up, and takeovers are those that the instance succeeds.
	formerApps []foreign.App
	takeovers  []inventory.Takeover
	// takesOver says that the run adopts a workload, or succeeds an app.
	takesOver bool
	// quota is the room that a ResourceQuota leaves for the revision.
	quota secretQuota
	// newNamespaces are those that this run will create.
	newNamespaces map[string]bool
	// changesAdmission says that the run changes what the server accepts.
	changesAdmission bool
}

// survey reads the record and the live objects and decides what each object
// needs, as far as that can be told without asking the server to try.
func (d *deploy) survey(ctx context.Context) error {
	d.plan = plan{}
	d.emit(Event{Phase: Planning, Total: len(d.instance.Objects)})
	if err := d.openFree(ctx); err != nil {
		return err
	}
	if err := errors.Join(d.checkRecord(), d.resolve()); err != nil {
		return d.WithFurtherMistakes(ctx, d.instance, err)
	}
	if err := d.read(ctx); err != nil {
		return d.withMissingRights(ctx, err)
	}
	var adopted []*item
	if d.staying = d.byRef; d.mayTakeOver() {
		adopted = filter(d.items, func(it *item) bool { return it.live != nil && !d.isOurs(it) })
	}
	if err := d.findFormerApps(ctx, adopted); err != nil {
		return err
	}
	if err := errors.Join(d.scheduleHooks(), d.readEndedJobs(ctx)); err != nil {
		return err
	}
	d.setDoneWorkAside()
	var err error
	if d.graph, err = newGraph(d.items, d.byRef, d.dormant...); err != nil {
		return err
	}
	for _, it := range d.items {
		d.refusals = append(d.refusals, d.classify(it))
		d.changesAdmission = d.changesAdmission || it.action.Changes() && governsAdmission(it.ref.GroupKind())
	}
	return nil
}

func (d *deploy) read(ctx context.Context) error {
	err := together(
		func() error { return d.findPredecessor(ctx) },
		func() error { return d.readLive(ctx, slices.Concat(d.items, d.stale)) },
		func() error { return d.readOwnNamespace(ctx) },
		func() error {
			if d.opts.Diff {
				d.shareHistory()
			}
			return nil
		},
	)
	if err != nil {
		return err
	}
	if d.mayTakeOver() {
		if err := d.readUnlisted(ctx, d.items); err != nil {
			return err
		}
	}
	outdated := filter(d.items, d.needsBody)
	return together(
		func() error { return d.readWhole(ctx, outdated) },
		func() error { return d.readNamespaces(ctx) },
		func() error { return d.readLeaving(ctx, d.stale) },
	)
}

// vet puts the plan to the server: it tries the changes, follows up what they
// adopt, and asks for the rights that trying cannot prove.
func (d *deploy) vet(ctx context.Context, afterOthers bool) error {
	if d.referrers == nil {
		d.referrers = referrers{}
		d.referrers.add(slices.Concat(d.items, d.dormant))
	}
	d.planPrune()
	if err := d.checkIntent(); err != nil {
		return err
	}
	asked, writes := d.untriedRights(), d.needsRevision()
	err := together(
		func() error { return errors.Join(d.refusals...) },
		func() error { return d.validate(ctx, afterOthers) },
		func() error { return d.checkRights(ctx, asked) },
		func() error { return d.readQuota(ctx, writes) },
	)
	if err == nil {
		err = d.planTakeover(ctx)
	}
	if err == nil {
		err = errors.Join(d.spareAgain(ctx), d.checkQuota())
		d.diffPruned(d.stale)
	}
	if needed := d.untriedRights(); err == nil && len(needed) > len(asked) {
		err = d.checkRights(ctx, needed)
	}
	return d.withMissingRights(ctx, err)
}

func (d *deploy) checkRecord() error {
	if d.follows != 0 && (d.record.Latest() == nil || d.record.Latest().Number != d.follows) {
		return errors.New("another run has changed the instance meanwhile, so it was not rolled back")
	}
	if !d.record.Exists() || d.record.Bundle == d.instance.Bundle || d.opts.OverwriteOwnership {
		return nil
	}
	owner := "no bundle"
	if d.record.Bundle != "" {
		owner = "the bundle " + d.record.Bundle
	}
	return fmt.Errorf("instance %s belongs to %s; pass --overwrite-ownership to take it over", d.name, owner)
}

// needsBody reports whether an object's metadata is too little to plan by.
func (d *deploy) needsBody(it *item) bool {
	if it.live == nil || it.isAsRecorded() && it.entry.Desired == it.hash {
		return false
	}
	// A refusal may quote the values that a Secret has now.
	return !it.isAsRecorded() || d.opts.Diff || it.ref.GroupKind() == secretKind || len(it.policy.ignored) > 0 || it.mayHaveReplicas() ||
		it.desired.Object["imagePullSecrets"] != nil
}

// isAsRecorded reports whether nobody has written the object since the record was made.
func (it *item) isAsRecorded() bool {
	return it.entry.Fields != "" && it.live.GetUID() == it.entry.UID && it.live.GetResourceVersion() == it.entry.ResourceVersion
}

// liveFields returns the hash of berth's fields as they are now.
func (it *item) liveFields() string {
	if it.isAsRecorded() {
		return it.entry.Fields
	}
	return fieldset.Hash(it.live, fieldManager, it.policy.ignored)
}

// classify sets an item's action. A change is tentative until it is validated.
func (d *deploy) classify(it *item) error {
	sameInput := it.entry.Desired == it.hash
	if it.live == nil || it.live.GetDeletionTimestamp() != nil && d.owns(it.live) {
		switch {
		case sameInput && it.entry.Completed && !it.isHook():
			it.action = Unchanged
		case it.live == nil:
			it.action = Created
		default:
			it.action, it.note = Recreated, "it was being deleted"
		}
		return nil
	}
	it.keepKappLabels()
	if !d.isOurs(it) {
		return d.adopt(it)
	}
	switch {
	case it.policy.createOnly:
		it.keepLive(createOnlyNote)
	case it.isHook() && d.resumesHooks && d.standsAsApplied(it):
		it.action, it.note = Unchanged, "a hook that the last run began"
		it.entry.UID, it.entry.Desired = it.live.GetUID(), it.hash
	case it.isHook():
		it.rerunHook()
	case d.rollbackTo != 0 && it.ref.GroupKind() == crdKind:
		it.keepLive("a rollback leaves a CRD at its newer form; apply the old manifests to downgrade it")
	case it.ref.GroupKind() == jobKind && d.hasFailed(it):
		it.action, it.note = Recreated, "it had failed, and is run again"
	case sameInput && it.live.GetUID() == it.entry.UID && it.liveFields() == it.entry.Fields:
		it.action, it.entry.ResourceVersion = Unchanged, it.live.GetResourceVersion()
	case it.policy.replace && !sameInput && !isProtected(it.ref.GroupKind()):
		it.action, it.note = Recreated, "its annotations say to replace it on any change"
	default:
		it.action = Configured
		if it.entry.Fields != "" && it.liveFields() != it.entry.Fields {
			it.drift = &Drift{By: fieldset.ChangedBy(it.live, fieldManager)}
		}
	}
	return nil
}

const createOnlyNote = "it is create-only, so the change is not applied"

// keepLive leaves an object as it is. The note is for when the input says otherwise.
func (it *item) keepLive(note string) {
	it.action = Unchanged
	if it.entry.Desired != it.hash {
		it.note = note
		if it.entry.Desired == "" || it.entry.UID != it.live.GetUID() {
			it.entry.Desired, it.entry.Fields = it.hash, ""
		}
	}
	it.entry.UID = it.live.GetUID()
}

func (d *deploy) changesObjects() bool {
	return len(d.postponed) > 0 || slices.ContainsFunc(d.items, func(it *item) bool { return it.action.Changes() })
}

// needsRevision reports whether the run has anything to write. If it has not,
// it takes no lock.
func (d *deploy) needsRevision() bool {
	latest := d.record.Latest()
	if latest == nil || d.record.Lock != nil || latest.Digest != d.digest || d.changesObjects() || len(d.formerRecords)+len(d.unclaimed()) > 0 {
		return true
	}
	// Hooks are cleared away only under the lock.
	if slices.ContainsFunc(d.items, (*item).isHook) {
		return true
	}
	// Only an apply that passes under the lock completes an adoption.
	if d.rollbackTo == 0 && slices.ContainsFunc(d.items, func(it *item) bool { return it.entry.Provisional }) {
		return true
	}
	if !latest.Outcome.Passed() && latest.Outcome != inventory.Pending && latest.Outcome != inventory.Failed {
		return true
	}
	for _, entry := range d.record.Contents.Entries {
		if it := d.byRef[entry.Ref]; it != nil && (it.entry.Desired != entry.Desired || it.entry.UID != entry.UID) {
			return true
		}
	}
	return slices.ContainsFunc(d.stale, func(it *item) bool { return it.action != Kept })
}
