package apply

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"berth.dev/berth/health"
	"berth.dev/berth/inventory"
	"berth.dev/berth/object"
)

func (it *item) isHook() bool { return it.policy.hook.is }

func runsToEnd(obj object.Object) bool {
	kind := obj.GroupVersionKind().GroupKind()
	return kind == jobKind || kind == podKind
}

// splitHook returns a Job or Pod that runs both before and after as two, since
// one object cannot have two places in the order. The second gets "-post".
// So does a post hook whose name a pre hook of the same runs has too.
func splitHook(obj object.Object, p policy, before occasion) (objs []object.Object, policies []policy) {
	if !runsToEnd(obj) || (p.hook.before|before)&p.hook.after == 0 {
		return []object.Object{obj}, []policy{p}
	}
	first, second, post := p, p, postHookOf(obj)
	first.hook.after, second.hook.before = 0, 0
	if !first.hook.runs() {
		return []object.Object{post}, []policy{second}
	}
	return []object.Object{obj, post}, []policy{first, second}
}

func postHookOf(obj object.Object) object.Object {
	post := withOwnMetadata(obj)
	if name := obj.GetName(); name != "" {
		post.SetName(strings.TrimRight(name[:min(len(name), maxNamePrefix)], "-.") + "-post")
	}
	return post
}

// preHooks returns the runs that each named Job or Pod is a pre hook of.
func preHooks(objs []object.Object) map[object.Ref]occasion {
	before := map[object.Ref]occasion{}
	for _, obj := range objs {
		if runsToEnd(obj) && obj.GetName() != "" {
			before[object.RefOf(obj.Unstructured)] |= livePolicy(obj.Unstructured).hook.before
		}
	}
	return before
}

// attempts returns the latest revisions, as far back as they have this run's input.
func (d *deploy) attempts() []inventory.Revision {
	first := len(d.record.Revisions)
	for first > 0 && d.record.Revisions[first-1].Digest == d.digest {
		first--
	}
	return d.record.Revisions[first:]
}

// occasion says what kind of run this is, or 0 for one that runs no hook: the
// input has passed, or has been rolled back to, with no other since.
func (d *deploy) occasion() occasion {
	switch {
	case slices.ContainsFunc(d.attempts(), func(r inventory.Revision) bool { return r.Outcome.Passed() || r.RollbackTo != 0 && d.rollbackTo == 0 }):
		return 0
	case d.rollbackTo != 0:
		return onRollback
	case d.installed:
		return onUpgrade
	}
	return onInstall
}

// isRetry reports whether the last run was this very one.
func (d *deploy) isRetry() bool {
	latest := d.record.Latest()
	return latest != nil && latest.Digest == d.digest && latest.RollbackTo == d.rollbackTo
}

// mergeVariants folds hooks that share a name into one item, as Helm allows
// them for different events.
func mergeVariants(items []*item) []*item {
	first := map[object.Ref]*item{}
	return slices.DeleteFunc(items, func(it *item) bool {
		other := first[it.ref]
		if other == nil || !it.isHook() || !other.isHook() {
			first[it.ref] = it
			return false
		}
		if slices.ContainsFunc(append(other.variants, other), func(v *item) bool { return v.policy.hook.sharesEvent(it.policy.hook) }) {
			return false
		}
		other.variants = append(other.variants, it)
		return true
	})
}

// chooseVariant gives the item the form that this run calls for.
func (it *item) chooseVariant(now occasion) error {
	due := filter(append([]*item{new(*it)}, it.variants...), func(v *item) bool { return v.policy.hook.occasions()&now != 0 })
	slices.SortStableFunc(due, func(a, b *item) int { return cmp.Compare(a.policy.hook.after&now, b.policy.hook.after&now) })
	if len(due) > 0 {
		it.change, it.entry.NoWait = due[0].change, due[0].policy.noWait
	}
	if len(due) > 1 && !sameContent(due[0].desired, due[1].desired) {
		return refuse(due[1].desired, "a different hook of this name, at %s, is part of the same run; rename one", due[0].desired.Origin)
	}
	return nil
}

func sameContent(a, b object.Object) bool {
	a, b = withOwnMetadata(a), withOwnMetadata(b)
	a.SetAnnotations(nil)
	b.SetAnnotations(nil)
	return reflect.DeepEqual(a.Object, b.Object)
}

// scheduleHooks gives the hooks of this run their place, and sets the others aside.
func (d *deploy) scheduleHooks() error {
	now := d.occasion()
	if err := each(filter(d.items, func(it *item) bool { return len(it.variants) > 0 }), func(it *item) error { return it.chooseVariant(now) }); err != nil {
		return err
	}
	var hooks []*item
	d.items = slices.DeleteFunc(d.items, func(it *item) bool {
		h := it.policy.hook
		switch {
		case !h.is:
		// An install that is tried again must not make a second password, say.
		case h.occasions()&now == 0, it.entry.Completed && it.entry.Desired == it.hash && (h.occasions()&^onRollback == onInstall && now == onInstall || d.isRetry() && runsToEnd(it.desired)):
			if it.action, it.note = Skipped, "a hook that this run does not call for"; h.occasions()&now != 0 {
				it.note = "a hook that has completed for this input"
			}
			if it.live != nil && runsToEnd(it.desired) && d.isRunning(it) {
				// Whether to cut a migration short is not berth's to decide.
				it.warnings = []string{"this hook of an earlier run is still running; delete it to stop it"}
			}
			d.dormant = append(d.dormant, it)
			delete(d.byRef, it.ref)
			return true
		default:
			hooks = append(hooks, it)
		}
		return false
	})
	d.resumesHooks = d.wasCutShort() && slices.ContainsFunc(hooks, func(it *item) bool {
		return runsToEnd(it.desired) && !it.entry.Completed && d.standsAsApplied(it)
	})
	slices.SortFunc(hooks, func(a, b *item) int { return cmp.Or(cmp.Compare(a.ref.Name, b.ref.Name), a.ref.Compare(b.ref)) })
	for i, it := range hooks {
		h := it.policy.hook
		if it.place.weight = h.weight; h.before&now != 0 {
			it.place.phase = -1
		} else if h.after&now != 0 {
			it.place.phase = 1
		}
		switch kind := it.ref.GroupKind(); {
		case h.serial && runsToEnd(it.desired):
			it.place.turn = i + 1
		case h.serial && layerOf(kind) != foundationLayer && d.judge.NeedsStatus(kind):
			// Helm waits only for Jobs and Pods, and this may need what comes after it.
			it.entry.NoWait = true
		}
	}
	if now == 0 {
		// The last run's hooks had names of their own, so the input does not name them.
		d.stale = slices.DeleteFunc(d.stale, func(it *item) bool {
			ofLastRun := it.entry.Hook && (it.entry.Generated || slices.ContainsFunc(d.record.Contents.Entries, func(e inventory.Entry) bool { return e.Ref == it.ref && !e.Stale }))
			if ofLastRun {
				it.entry.Stale, it.action, it.note = false, Skipped, "a hook of the last run"
				d.dormant = append(d.dormant, it)
			}
			return ofLastRun
		})
	}
	return nil
}

// wasCutShort reports whether the last run was this very one, and ended with no answer.
func (d *deploy) wasCutShort() bool {
	return d.isRetry() && slices.Contains([]inventory.Outcome{inventory.Pending, inventory.Interrupted, inventory.Applying}, d.record.Latest().Outcome)
}

// standsAsApplied reports whether a hook's object is the one that berth made
// from this input, and has not failed.
func (d *deploy) standsAsApplied(it *item) bool {
	if it.live == nil || it.live.GetDeletionTimestamp() != nil || runsToEnd(it.desired) && d.hasFailed(it) {
		return false
	}
	if it.entry.Desired == "" {
		// A run that was killed has not confirmed its write. The record has the UID of what that replaced.
		return d.owns(it.live) && it.live.GetUID() != it.entry.UID && !it.live.GetCreationTimestamp().Time.Before(d.attempts()[0].Started)
	}
	return it.live.GetUID() == it.entry.UID && it.entry.Desired == it.hash
}

// rerunHook plans a hook whose object is still there from an earlier run.
func (it *item) rerunHook() {
	h := it.policy.hook
	kept := livePolicy(it.live).keepOnPrune != ""
	fresh := runsToEnd(it.desired) || !kept && (h.deleteBefore || !h.deleteOnSuccess && !h.deleteOnFailure)
	switch {
	case fresh && !isProtected(it.ref.GroupKind()):
		it.action, it.note = Recreated, "a hook, which is run afresh"
	case it.action != Adopted:
		it.action = Configured
	}
}

// clearHooks notes which hooks have run, and deletes those whose policy says so.
func (d *deploy) clearHooks(ctx context.Context) error {
	hooks := filter(d.items, (*item).isHook)
	// A hook that is still running may need the others, such as its ServiceAccount.
	running := slices.ContainsFunc(hooks, func(it *item) bool {
		state := it.status.Verdict.State
		return it.action != Skipped && (state == health.Pending || (state == health.Unverified || state == health.Paused) && runsToEnd(it.desired))
	})
	var spent []*item
	for _, it := range hooks {
		state, h := it.status.Verdict.State, it.policy.hook
		// A Job that --wait=false left running is for status to follow.
		// So is one that is suspended.
		it.entry.Completed = state.Passes() && (state == health.Ready || !runsToEnd(it.desired) || it.entry.NoWait)
		if it.status.Live != nil && (it.entry.Completed && h.deleteOnSuccess || state == health.Failed && h.deleteOnFailure) {
			// A copy, so that the result keeps the hook's action and verdict.
			gone := &item{ref: it.ref, resource: it.resource, entry: it.entry, stream: it.stream, live: it.status.Live}
			gone.entry.Provisional = false
			if d.decideRemoval(gone); gone.awaitsRemoval() {
				spent = append(spent, gone)
			}
		}
	}
	if running || ctx.Err() != nil {
		spent = nil
	}
	return each(spent, func(it *item) error {
		if _, err := d.deleteChecked(ctx, it); err != nil {
			return fmt.Errorf("deleting the hook %s: %w", it.ref, err)
		}
		if original := d.byRef[it.ref]; original.entry.Completed {
			original.note = "a hook, deleted after it ran"
		}
		return nil
	})
}
