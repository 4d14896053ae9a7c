package plan

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"berth.dev/berth/apply/internal/annotations"
	"berth.dev/berth/apply/internal/desired"
	"berth.dev/berth/apply/internal/kinds"
	"berth.dev/berth/apply/internal/order"
	"berth.dev/berth/apply/internal/outcome"
	"berth.dev/berth/apply/result"
	"berth.dev/berth/health"
	"berth.dev/berth/internal/lists"
	"berth.dev/berth/inventory"
)

// attempts returns the latest revisions, as far back as they have this run's input.
func (p *Plan) attempts() []inventory.Revision {
	first := len(p.Record.Revisions)
	for first > 0 && p.Record.Revisions[first-1].Digest == p.Desired.Digest {
		first--
	}
	return p.Record.Revisions[first:]
}

func (p *Plan) isRetry() bool { return len(p.attempts()) > 0 }

// wasCutShort reports whether the last run was this very one, and ended with no answer.
func (p *Plan) wasCutShort() bool {
	unanswered := []inventory.Outcome{inventory.Pending, inventory.Interrupted, inventory.Applying}
	return p.isRetry() && p.Record.Latest().RollbackTo == p.RollbackTo && slices.Contains(unanswered, p.Record.Latest().Outcome)
}

// event says what kind of run this is, or 0 for one that runs no hook: the input
// has passed, or has been rolled back to, with no other since.
func (p *Plan) event() annotations.Events {
	switch {
	case slices.ContainsFunc(p.attempts(), func(r inventory.Revision) bool { return r.Outcome.Passed() || r.RollbackTo != 0 && p.RollbackTo == 0 }):
		return 0
	case p.RollbackTo != 0:
		return annotations.Rollback
	case p.Installed:
		return annotations.Upgrade
	}
	return annotations.Install
}

// schedule gives each step its stage, and sets aside the hooks and Jobs that this run does not call for.
func (p *Plan) schedule() error {
	event, all := p.event(), p.Steps
	p.Steps = make([]Step, 0, len(all))
	for _, s := range all {
		var err error
		if s.Object, err = s.Object.VariantFor(event); err != nil {
			return err
		}
		s.stage, s.Entry.NoWait = order.Stage{Set: s.Object.Set, Wave: s.Object.Policy.Wave}, s.Object.Policy.NoWait
		s.stage = chartStage(s.Object, s.stage, event)
		var dormant *outcome.Row
		if s.Object.IsHook() {
			dormant = p.dormantHook(s, event)
		} else {
			dormant = p.doneWork(s)
		}
		if s.Entry.Done = false; dormant == nil {
			p.Steps = append(p.Steps, s)
		} else {
			p.Dormant = append(p.Dormant, *dormant)
		}
	}
	p.placeHooks(cmp.Or(event, annotations.Install|annotations.Upgrade))
	p.resumesHooks = (event == 0 || p.wasCutShort()) && slices.ContainsFunc(p.Steps, func(s Step) bool {
		return s.Object.IsHook() && kinds.RunsToEnd(s.Object.Kind()) && !s.Entry.Completed && p.standsAsApplied(s)
	})
	p.separateObsolete(event)
	return nil
}

// dormantHook returns the row of a hook that this run does not call for, or nil.
func (p *Plan) dormantHook(s Step, event annotations.Events) *outcome.Row {
	hook, runsToEnd := s.Object.Policy.Hook, kinds.RunsToEnd(s.Object.Kind())
	running := runsToEnd && s.Live != nil && p.Judges.IsRunning(s.Live)
	row := s.Row()
	row.Action, row.Note = result.Skipped, "a hook that has completed for this input"
	row.Leaves = s.Entry.UID == "" && s.Entry.Desired == "" && (s.Live == nil || !p.Desired.Owner.Owns(s.Live))
	switch {
	case event == 0 && runsToEnd && s.sameInput() && !s.Entry.Completed && s.Live != nil && (running && p.Options.Wait || p.Judges.HasFailed(s.Live)):
		// The run that began it did not wait for it.
		return nil
	case hook.Events()&event == 0:
		row.Note = "a hook that this run does not call for"
	// An install that is tried again must not make a second password, say.
	case event == annotations.Install && hook.Events()&annotations.Upgrade == 0 && s.Entry.Completed && s.sameInput():
	case !runsToEnd || !p.hasCompleted(s):
		return nil
	}
	if running {
		// Whether to cut a migration short is not berth's to decide.
		row.Warnings = []string{"this hook of an earlier run is still running; delete it to stop it"}
	}
	return row
}

func (p *Plan) placeHooks(event annotations.Events) {
	var hooks []*Step
	for i := range p.Steps {
		if p.Steps[i].Object.IsHook() {
			hooks = append(hooks, &p.Steps[i])
		}
	}
	slices.SortFunc(hooks, func(a, b *Step) int { return cmp.Or(cmp.Compare(a.Ref().Name, b.Ref().Name), a.Ref().Compare(b.Ref())) })
	for i, s := range hooks {
		hook, kind := s.Object.Policy.Hook, s.Object.Kind()
		if s.stage.Weight = hook.Weight; hook.Before&event != 0 {
			s.stage.Phase = -1
		} else if hook.After&event != 0 {
			s.stage.Phase = 1
		}
		if hook.Helm && kinds.RunsToEnd(kind) {
			s.stage.Turn = i + 1
		} else if hook.Helm && kinds.LayerOf(kind) != kinds.Foundation && p.Judges.User.NeedsStatus(kind) {
			// Helm waits only for Jobs and Pods, and this may need what comes after it.
			s.Entry.NoWait = true
		}
	}
}

// separateObsolete marks the entries that have left the input. If the input is the
// last run's, then that run's hooks under other names have not.
func (p *Plan) separateObsolete(event annotations.Events) {
	all := p.Obsolete
	p.Obsolete = nil
	for _, c := range all {
		entry := c.Entry
		if p.isCommandHook(entry) {
			p.Dormant = append(p.Dormant, outcome.Row{Ref: entry.Ref, Entry: entry, Action: result.Skipped, Hidden: true})
			continue
		}
		if c.Entry.Stale = true; event != 0 || !entry.Hook || entry.Stale && !entry.Generated {
			p.Obsolete = append(p.Obsolete, c)
			continue
		}
		entry.Stale = false
		p.Dormant = append(p.Dormant, outcome.Row{
			Ref: entry.Ref, APIVersion: entry.GroupKind().WithVersion(entry.Version).GroupVersion().String(), Entry: entry,
			Action: result.Skipped, Note: "a hook of the last run", Leaves: entry.UID == "" && entry.Desired == "",
		})
	}
}

// resumeGeneratedHooks returns the input, in which a hook with a generateName has
// the name under which a run that was cut short began it.
func (p *Plan) resumeGeneratedHooks() []*desired.Object {
	if !p.wasCutShort() {
		return p.Desired.Objects
	}
	begun := lists.Filter(p.Record.Contents.Entries, func(e inventory.Entry) bool { return e.Generated && e.Hook && !e.Stale })
	return lists.Map(p.Desired.Objects, func(o *desired.Object) *desired.Object {
		i := slices.IndexFunc(begun, func(e inventory.Entry) bool {
			return o.IsNameOf(e.Ref) && (e.Desired == o.Hash || e.Desired == "")
		})
		if i < 0 || !o.IsHook() {
			return o
		}
		o, begun = o.Named(begun[i].Name), slices.Delete(begun, i, i+1)
		return o
	})
}

// standsAsApplied reports whether a hook's object is the one that berth made
// from this input, and has not failed.
func (p *Plan) standsAsApplied(s Step) bool {
	if s.Live == nil || s.Live.GetDeletionTimestamp() != nil || kinds.RunsToEnd(s.Object.Kind()) && p.Judges.HasFailed(s.Live) {
		return false
	}
	if s.Entry.Desired == "" {
		return p.Desired.Owner.Owns(s.Live) && p.isUnconfirmedWrite(s, s.Live.GetUID(), s.Live.GetCreationTimestamp().Time)
	}
	return s.Live.GetUID() == s.Entry.UID && s.sameInput()
}

// isUnconfirmedWrite reports whether an object comes from a run of this input that
// was killed before it could confirm the write. The entry has its predecessor's UID.
func (p *Plan) isUnconfirmedWrite(s Step, uid types.UID, seen time.Time) bool {
	return p.wasCutShort() && uid != s.Entry.UID && !seen.Before(p.attempts()[0].Started)
}

// rerunHook plans a hook whose object is still there from an earlier run.
func (s *Step) rerunHook() {
	hook, kind := s.Object.Policy.Hook, s.Object.Kind()
	// An object that was adopted in a run that did not pass is never deleted.
	kept := annotations.Of(s.Live).KeepOnPrune != "" || s.Entry.Provisional || kinds.IsProtected(kind)
	if s.Action = result.Configured; kinds.RunsToEnd(kind) || !kept && (hook.DeleteBefore || !hook.DeleteOnSuccess && !hook.DeleteOnFailure) {
		s.Action, s.Note = result.Recreated, "a hook, which is run afresh"
	}
}

// SpentHooks notes in the rows of a run's steps which hooks have run, and returns
// those whose delete policy says that they go now.
func (p *Plan) SpentHooks(rows []*outcome.Row) (spent []*outcome.Row) {
	running := false
	for i, row := range rows {
		hook, state, runsToEnd := p.Steps[i].Object.Policy.Hook, row.Verdict.State, kinds.RunsToEnd(row.Ref.GroupKind())
		if !hook.Is {
			continue
		}
		// A Job that is suspended, or that --wait=false left running, is for status to follow.
		unfinished := runsToEnd && (state == health.Unverified || state == health.Paused)
		row.Entry.Completed = state.Passes() && (!unfinished || row.Entry.NoWait)
		running = running || row.Action != result.Skipped && (state == health.Pending || unfinished)
		if row.Live != nil && (row.Entry.Completed && hook.DeleteOnSuccess || state == health.Failed && hook.DeleteOnFailure) {
			spent = append(spent, row)
		}
	}
	if running {
		// A hook that is still running may need the others, such as its ServiceAccount.
		return nil
	}
	return spent
}
