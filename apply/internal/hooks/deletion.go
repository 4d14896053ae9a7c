package hooks

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"berth.dev/berth/apply/internal/annotations"
	"berth.dev/berth/apply/internal/outcome"
	"berth.dev/berth/apply/internal/plan"
	"berth.dev/berth/apply/internal/prune"
	"berth.dev/berth/apply/result"
	"berth.dev/berth/health"
	"berth.dev/berth/internal/lists"
	"berth.dev/berth/inventory"
	"berth.dev/berth/object"
)

// Deletion is the hooks around a delete. The zero value has none.
type Deletion struct {
	// Rows are those of the hooks that have run, or in a dry run would.
	Rows []*outcome.Row

	runner    Runner
	request   prune.Request
	pre, post Batch
}

// ForDelete validates the hooks of a delete that has made its decisions.
func (r Runner) ForDelete(ctx context.Context, request prune.Request, decisions prune.Decisions) (Deletion, error) {
	d := Deletion{runner: r, request: request}
	// What is released goes on running for the tool that it came from.
	if decisions.Any(prune.Release) {
		return d, nil
	}
	var preErr, postErr error
	if !r.Journal.Record.Contents.RanPreDelete {
		d.pre, preErr = r.Plan(ctx, annotations.PreDelete)
	}
	d.post, postErr = r.Plan(ctx, annotations.PostDelete)
	if err := errors.Join(preErr, postErr); err != nil {
		return d, fmt.Errorf("%w\nto delete the instance without its hooks, pass --no-hooks", err)
	}
	if d.pre.plan == nil && d.post.plan == nil {
		return d, nil
	}
	if r.Options.DryRun {
		d.Rows = slices.Concat(d.pre.Rows(), d.post.Rows())
	}
	return d, plan.CheckDeleteHooks(request, decisions)
}

// Listing returns a copy of a record that lists the hooks.
func (d *Deletion) Listing(record *inventory.Record) *inventory.Record {
	return Listing(record, d.pre, d.post)
}

// Before runs the pre-delete hooks. If there are any and they pass, it calls
// decide, since they change what there is to delete.
func (d *Deletion) Before(ctx context.Context, decide func(context.Context) error) (passed bool, err error) {
	if d.pre.plan == nil {
		return true, nil
	}
	if passed, err = d.run(ctx, d.pre); !passed {
		return false, err
	}
	// A delete that is tried again may have removed what they need.
	d.runner.Journal.Record.Contents.RanPreDelete = true
	err = decide(ctx)
	return err == nil, err
}

// After runs the post-delete hooks, and then deletes them: nothing will list them any more.
func (d *Deletion) After(ctx context.Context) (passed bool, err error) {
	if d.post.plan == nil {
		return true, nil
	}
	batch, err := d.runner.Again(ctx, d.post)
	if err != nil {
		return false, err
	}
	ran := len(d.Rows)
	if passed, err = d.run(ctx, batch); !passed {
		return false, err
	}
	tools, err := d.runner.Connect(ctx)
	if err != nil {
		return false, err
	}
	request := d.request
	request.Candidates = lists.Map(d.Rows[ran:], func(row *outcome.Row) prune.Candidate { return prune.Candidate{Entry: row.Entry, GivenUp: true} })
	removal, err := tools.Remover.Start(ctx, request, lists.Map(d.Rows[ran:], func(row *outcome.Row) *outcome.Row {
		return &outcome.Row{Ref: row.Ref, Action: result.Pruned}
	}))
	if err == nil {
		err = removal.Run(ctx, false, object.Ref{})
	}
	return err == nil, err
}

func (d *Deletion) run(ctx context.Context, batch Batch) (passed bool, err error) {
	rows, err := d.runner.Run(ctx, batch)
	d.Rows = append(d.Rows, rows...)
	if passed = outcome.State(rows, err, false) == health.Ready; !passed {
		d.runner.Journal.Reporter.Note("a delete hook did not pass; delete again to run it once more, or pass --no-hooks")
	}
	return passed, err
}
