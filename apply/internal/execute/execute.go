// Package execute carries a plan out under the lock: it adopts, writes and waits,
// clears hooks away, and prunes.
package execute

import (
	"cmp"
	"context"
	"errors"

	"berth.dev/berth/apply/internal/adopt"
	"berth.dev/berth/apply/internal/kinds"
	"berth.dev/berth/apply/internal/outcome"
	"berth.dev/berth/apply/internal/plan"
	"berth.dev/berth/apply/internal/progress"
	"berth.dev/berth/apply/internal/prune"
	"berth.dev/berth/apply/internal/remove"
	"berth.dev/berth/apply/internal/rollout"
	"berth.dev/berth/apply/internal/snapshot"
	"berth.dev/berth/apply/result"
	"berth.dev/berth/health"
	"berth.dev/berth/internal/lists"
	"berth.dev/berth/internal/parallel"
	"berth.dev/berth/object"
)

// Executor is what a run works with.
type Executor struct {
	Rollout rollout.Config
	Remover remove.Remover
}

// Outcome is what became of a plan.
type Outcome struct {
	Rows         plan.Rows
	Progress     plan.Progress
	CriticalPath []object.Ref
}

// Run returns an outcome however it ends.
func (e Executor) Run(ctx context.Context, p *plan.Plan) (Outcome, error) {
	o := Outcome{Rows: p.Rows()}
	err := e.converge(ctx, p, &o)
	remove.KeepPending(lists.Filter(o.Rows.Removals, func(row *outcome.Row) bool { return row.Action == result.Skipped }), "it is released once a run passes")
	remove.KeepPending(o.Rows.Removals, "it is pruned once a run passes")
	o.Progress.Passed = outcome.State(o.Rows.All(), err, e.Rollout.Wait.Strict) == health.Ready
	return o, err
}

func (e Executor) converge(ctx context.Context, p *plan.Plan, o *Outcome) error {
	writer := e.Remover.Writer
	if err := parallel.Each(p.Adoptions(), func(a adopt.Object) error { return writer.Adopt(ctx, a) }); err != nil {
		return err
	}
	if p.Options.PruneFirst {
		if err := e.prune(ctx, p, o.Rows); err != nil {
			return err
		}
	}
	var err error
	o.CriticalPath, err = rollout.Run(ctx, e.Rollout, p, o.Rows.Steps)
	if late := p.LateRestarts(o.Rows.Steps); late != nil && outcome.State(o.Rows.Steps, err, e.Rollout.Wait.Strict) == health.Ready {
		err = e.restartLate(ctx, late, o.Rows.Steps)
	}
	if err = errors.Join(err, e.clearHooks(ctx, p, o.Rows.Steps)); outcome.State(o.Rows.Steps, err, e.Rollout.Wait.Strict) != health.Ready {
		return err
	}
	if o.Progress.GatePassed = true; p.Options.Wait {
		if err := writer.RemoveRecords(ctx, p.Takeover.Records); err != nil {
			return err
		}
		o.Progress.RecordsRemoved = true
	}
	return e.prune(ctx, p, o.Rows)
}

// restartLate holds every object before the gate once more, and keeps what the rows say was done.
func (e Executor) restartLate(ctx context.Context, late *plan.Plan, rows []*outcome.Row) error {
	again := late.Rows().Steps
	_, err := rollout.Run(ctx, e.Rollout, late, again)
	for i, row := range rows {
		row.Entry, row.Verdict, row.Live = again[i].Entry, again[i].Verdict, again[i].Live
	}
	return err
}

// prune deletes the obsolete objects. Those that pods still rely on are left for a
// later run, unless the user has asked for them to go first.
func (e Executor) prune(ctx context.Context, p *plan.Plan, rows plan.Rows) error {
	pending := lists.Filter(rows.Removals, remove.IsPending)
	if len(pending) == 0 {
		return nil
	}
	e.Remover.Reporter.Phase(result.Pruning, len(rows.Steps))
	if err := parallel.Each(pending, func(row *outcome.Row) error { return e.followCRD(ctx, p, row.Ref) }); err != nil {
		return err
	}
	request := p.PruneRequest()
	request.CheckOwned, request.CheckUsers, request.Diff = true, !p.Options.PruneFirst, false
	for _, row := range rows.Steps {
		if state := row.Verdict.State; kinds.IsWorkload(row.Ref.GroupKind()) && state != health.Ready && state != "" {
			request.Unsettled = cmp.Or(request.Unsettled, row.Ref.String())
		}
	}
	// What was listed for the plan may be minutes old.
	e.Remover.Reader.Snapshot().ForgetAnswers()
	removal, err := e.Remover.Start(ctx, request, rows.Removals)
	if err != nil {
		return err
	}
	return removal.Run(ctx, p.Options.Wait, object.Ref{})
}

// followCRD reads an object anew if this run has stopped serving the version that it was read at.
func (e Executor) followCRD(ctx context.Context, p *plan.Plan, ref object.Ref) error {
	crd, reader := p.Graph.CRDs[ref.GroupKind()], e.Remover.Reader
	if _, served := p.Desired.Defined[reader.Snapshot().Object(ref).Resource.GroupVersionKind]; served || crd == nil || p.Options.PruneFirst || !p.Redefined()[ref.GroupKind()] {
		return nil
	}
	return reader.Relocate(ctx, ref, crd.Object.Unstructured)
}

// clearHooks notes which hooks have run, and deletes those whose policy says so.
func (e Executor) clearHooks(ctx context.Context, p *plan.Plan, rows []*outcome.Row) error {
	spent := p.SpentHooks(rows)
	if len(spent) == 0 || ctx.Err() != nil {
		return nil //nolint:nilerr // the rollout has reported why the run ended
	}
	request := prune.Request{Owner: p.Desired.Owner, Judges: p.Judges, IncludeProtected: p.Options.IncludeProtected, CheckOwned: true}
	// Copies, so that the result keeps each hook's action and verdict.
	copies := lists.Map(spent, func(row *outcome.Row) *outcome.Row {
		known := snapshot.Object{Presence: snapshot.MetadataOnly, Resource: p.Graph.ByRef[row.Ref].Object.Resource, Live: row.Live}
		e.Remover.Reader.Snapshot().SetObject(row.Ref, known)
		request.Candidates = append(request.Candidates, prune.Candidate{Entry: row.Entry, GivenUp: true})
		return &outcome.Row{Ref: row.Ref, Action: result.Pruned}
	})
	silent := e.Remover
	silent.Reporter = progress.New(p.Desired.Owner, nil)
	removal, err := silent.Start(ctx, request, copies)
	if err == nil {
		err = removal.Request(ctx, copies)
	}
	for i, row := range spent {
		if row.Entry.Completed && copies[i].Action == result.Pruned && err == nil {
			row.Note = "a hook, deleted after it ran"
		}
	}
	return err
}
