package apply

import (
	"cmp"
	"context"
	"fmt"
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
func splitHook(obj object.Object, p policy) (objs []object.Object, policies []policy) {
	if !runsToEnd(obj) || p.hook.before&p.hook.after == 0 {
		return []object.Object{obj}, []policy{p}
	}
	first, second, post := p, p, withOwnMetadata(obj)
	first.hook.after, second.hook.before = 0, 0
	if name := obj.GetName(); name != "" {
		post.SetName(strings.TrimRight(name[:min(len(name), maxNamePrefix)], "-.") + "-post")
	}
	return []object.Object{obj, post}, []policy{first, second}
}

// occasion says what kind of run this is, or 0 for one that runs no hook: the
// input is the same as in the last run, and that one passed.
func (d *deploy) occasion() occasion {
	switch latest := d.record.Latest(); {
	case latest != nil && latest.Outcome.Passed() && latest.Digest == d.digest:
		return 0
	case d.rollbackTo != 0:
		return onRollback
	case d.installed:
		return onUpgrade
	}
	return onInstall
}

// scheduleHooks gives the hooks of this run their place, and sets the others aside.
func (d *deploy) scheduleHooks() {
	now := d.occasion()
	var hooks []*item
	d.items = slices.DeleteFunc(d.items, func(it *item) bool {
		h := it.policy.hook
		switch {
		case !h.is:
		// An install that is tried again must not make a second password, say.
		case h.occasions()&now == 0, h.occasions()&^onRollback == onInstall && it.entry.Completed && it.entry.Desired == it.hash:
			it.action, it.note = Skipped, "a hook that this run does not call for"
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
		if h.serial && runsToEnd(it.desired) {
			it.place.turn = i + 1
		}
	}
	if now == 0 {
		// The last run's hooks had names of their own, so the input does not name them.
		d.stale = slices.DeleteFunc(d.stale, func(it *item) bool {
			if it.entry.Hook && it.entry.Generated {
				it.entry.Stale, it.action, it.note = false, Skipped, "a hook of the last run"
				d.dormant = append(d.dormant, it)
			}
			return it.entry.Hook && it.entry.Generated
		})
	}
}

// wasCutShort reports whether the last run was this very one, and ended with no answer.
func (d *deploy) wasCutShort() bool {
	latest := d.record.Latest()
	return latest != nil && latest.Digest == d.digest && latest.RollbackTo == d.rollbackTo &&
		(latest.Outcome == inventory.Pending || latest.Outcome == inventory.Interrupted)
}

// standsAsApplied reports whether a hook's object is the one that berth made
// from this input, and has not failed.
func (d *deploy) standsAsApplied(it *item) bool {
	return it.live != nil && it.live.GetDeletionTimestamp() == nil && it.live.GetUID() == it.entry.UID && it.entry.Desired == it.hash &&
		(!runsToEnd(it.desired) || !d.hasFailed(it))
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
		return it.action != Skipped && (state == health.Pending || state == health.Unverified && runsToEnd(it.desired))
	})
	var spent []*item
	for _, it := range hooks {
		state, h := it.status.Verdict.State, it.policy.hook
		// A Job that --wait=false left running is for status to follow.
		it.entry.Completed = state.Passes() && (state != health.Unverified || !runsToEnd(it.desired) || it.entry.NoWait)
		if it.status.Live != nil && (state.Passes() && h.deleteOnSuccess || state == health.Failed && h.deleteOnFailure) {
			// A copy, so that the result keeps the hook's action and verdict.
			gone := &item{ref: it.ref, resource: it.resource, entry: it.entry, stream: it.stream, live: it.status.Live}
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
