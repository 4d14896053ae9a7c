package plan

import (
	"slices"

	"berth.dev/berth/apply/internal/adopt"
	"berth.dev/berth/apply/internal/desired"
	"berth.dev/berth/apply/internal/kinds"
	"berth.dev/berth/apply/internal/outcome"
	"berth.dev/berth/apply/internal/prune"
	"berth.dev/berth/apply/result"
	"berth.dev/berth/internal/lists"
	"berth.dev/berth/inventory"
)

// Rows are the mutable account of a run, which starts from its plan.
type Rows struct {
	// Steps and Removals are in the order of the plan's.
	Steps, Removals []*outcome.Row
}

// All returns the rows that decide how the run ends.
func (r Rows) All() []*outcome.Row { return slices.Concat(r.Steps, r.Removals) }

// Rows reports the plan as if it had been carried out.
func (p *Plan) Rows() Rows {
	return Rows{
		Steps:    lists.Map(p.Steps, Step.Row),
		Removals: lists.Map(p.Removals.All, func(d prune.Decision) *outcome.Row { return d.Row(p.Options.Diff) }),
	}
}

// Report returns a run's rows with those of the objects that it has left alone.
func (p *Plan) Report(rows Rows) []*outcome.Row {
	bystander := func(o *desired.Object, action result.Action, note string) *outcome.Row {
		return &outcome.Row{Ref: o.Ref, APIVersion: o.GetAPIVersion(), Desired: o.Object, Action: action, Note: note}
	}
	return slices.Concat(
		rows.Steps,
		lists.Map(p.Dormant, func(r outcome.Row) *outcome.Row { return &r }),
		lists.Map(p.Desired.Skipped, func(o *desired.Object) *outcome.Row { return bystander(o, result.Skipped, o.SkipReason) }),
		rows.Removals,
		lists.Map(p.Desired.Postponed, func(o *desired.Object) *outcome.Row {
			return bystander(o, result.Created, "not validated: an earlier instance of the bundle may install its kind")
		}),
	)
}

// Begun returns the plan as of the start of a revision: its entries vouch for no
// object that is about to be written, and say which are adopted.
func (p *Plan) Begun(revision int) *Plan {
	begun := *p
	begun.Steps, begun.Obsolete, begun.Removals.All = slices.Clone(p.Steps), slices.Clone(p.Obsolete), slices.Clone(p.Removals.All)
	for i := range begun.Steps {
		s := &begun.Steps[i]
		if s.Applies() {
			s.Entry.Desired, s.Entry.Completed = "", false
		}
		switch s.Action { //nolint:exhaustive // the others keep their UID
		case result.Created:
			// A Job's Events are told from its predecessor's by the UID.
			if s.Entry.Adoption = (inventory.Adoption{}); s.Object.Kind() != kinds.Job {
				s.Entry.UID = ""
			}
		case result.Recreated, result.Adopted:
			s.Entry.UID = s.Live.GetUID()
		}
		if s.Adopts {
			s.Entry = adopt.Object{Desired: s.Object, Live: s.Live}.Noted(s.Entry, revision)
		}
	}
	for i, d := range p.Removals.All {
		if d.Joining && d.Live != nil {
			begun.Obsolete[i].Entry = adopt.Object{Live: d.Live}.Noted(d.Entry, revision)
			begun.Removals.All[i].Entry = begun.Obsolete[i].Entry
		}
	}
	return &begun
}

// Progress says how far a run has got.
type Progress struct {
	// GatePassed says that every object of the input has passed, and Passed that the whole run has.
	GatePassed, Passed bool
	// RecordsRemoved says that the other tools' records are gone.
	RecordsRemoved bool
}

// Contents returns what the inventory is to say.
func (p *Plan) Contents(rows Rows, got Progress) inventory.Contents {
	contents := inventory.Contents{HealthRules: p.Desired.Instance.HealthRules, Installed: p.Installed || got.Passed, Takeovers: p.Takeover.Apps}
	if p.RollbackTo != 0 {
		contents.Takeovers = p.Record.Contents.Takeovers
	} else if got.RecordsRemoved {
		contents.Takeovers = nil
	}
	dormant := lists.Map(p.Dormant, func(r outcome.Row) *outcome.Row {
		// However a hook went, it is not this run's to answer for.
		r.Entry.Completed = r.Entry.Completed || contents.Installed && r.Entry.Hook
		return &r
	})
	contents.Entries = outcome.Entries(slices.Concat(rows.Steps, dormant, rows.Removals))
	for i, entry := range contents.Entries {
		if got.GatePassed && p.RollbackTo == 0 && (!entry.Stale || entry.Inherited && p.Takeover.Whole) {
			contents.Entries[i].Adoption = adopt.Completed(entry.Adoption)
		}
	}
	return contents
}

// CompletedUnwatched returns the hashes of the Jobs that have completed since the last run ended.
func (p *Plan) CompletedUnwatched() []string { return p.completedUnwatched }

// RunsHooks reports whether the run applies a hook.
func (p *Plan) RunsHooks() bool {
	return slices.ContainsFunc(p.Steps, func(s Step) bool { return s.Object.IsHook() })
}
