// Package hooks runs the hooks of berth test and berth delete. They go through the
// plan, dry run and gate of an apply, but make no revision.
package hooks

import (
	"context"
	"errors"
	"slices"
	"time"

	"berth.dev/berth/apply/internal/annotations"
	"berth.dev/berth/apply/internal/desired"
	"berth.dev/berth/apply/internal/dryrun"
	"berth.dev/berth/apply/internal/execute"
	"berth.dev/berth/apply/internal/journal"
	"berth.dev/berth/apply/internal/outcome"
	"berth.dev/berth/apply/internal/plan"
	"berth.dev/berth/apply/internal/rbac"
	"berth.dev/berth/apply/internal/read"
	"berth.dev/berth/apply/internal/remove"
	"berth.dev/berth/apply/internal/rollout"
	"berth.dev/berth/apply/internal/snapshot"
	"berth.dev/berth/apply/internal/wait"
	"berth.dev/berth/internal/discovery"
	"berth.dev/berth/inventory"
	"berth.dev/berth/object"
)

// Tools are what one batch of hooks is read, written and awaited with.
type Tools struct {
	Remover remove.Remover
	Wait    wait.Config
}

// Runner runs the hooks of one instance.
type Runner struct {
	Instance object.Instance
	APIs     *discovery.APIs
	Judges   outcome.Judges
	Journal  *journal.Journal
	Options  plan.Options
	Now      time.Time
	// Connect returns tools that have read nothing yet.
	Connect func(context.Context) (Tools, error)
}

// Batch is the hooks of one command, validated by the server. The zero value has none.
type Batch struct {
	tools Tools
	plan  *plan.Plan
}

// Rows reports the hooks as if they had run.
func (b Batch) Rows() []*outcome.Row {
	if b.plan == nil {
		return nil
	}
	return b.plan.Rows().Steps
}

// Plan finds and validates the hooks of a command.
func (r Runner) Plan(ctx context.Context, command annotations.Command) (Batch, error) {
	set, err := desired.Hooks(r.Instance, r.APIs, command)
	if err != nil || len(set.Objects) == 0 {
		return Batch{}, err
	}
	return r.planSet(ctx, set)
}

func (r Runner) planSet(ctx context.Context, set *desired.Set) (Batch, error) {
	tools, err := r.Connect(ctx)
	if err != nil {
		return Batch{}, err
	}
	// With no history every hook is due, and one that is still there is run afresh.
	in := plan.Input{Desired: set, Record: &inventory.Record{}, Judges: r.Judges, Options: r.Options, Now: r.Now}
	in.Options.Wait = true
	reader, writer := tools.Remover.Reader, tools.Remover.Writer
	draft, err := read.For(ctx, reader, func(v *snapshot.View) (*plan.Plan, error) { return plan.Draft(in, v) })
	if err != nil {
		return Batch{}, err
	}
	complete, err := dryrun.Runner{Reader: reader, Diagnoser: writer.Diagnoser, Reviewer: rbac.Reviewer{Client: writer.Client}}.Run(ctx, draft)
	if err != nil {
		return Batch{}, err
	}
	begun := complete.Begun(r.Journal.Record.Latest().Number)
	// What a hook adopts is no reason to take an app over.
	begun.Takeover.Records = nil
	return Batch{tools: tools, plan: begun}, nil
}

// Again plans a batch anew, for a cluster that has changed since.
func (r Runner) Again(ctx context.Context, b Batch) (Batch, error) {
	return r.planSet(ctx, b.plan.Desired)
}

// Listing returns a copy of a record that lists the batches' objects, as it must before they are written.
func Listing(record *inventory.Record, batches ...Batch) *inventory.Record {
	record = record.Clone()
	for _, b := range batches {
		record.Contents.Entries = plan.WithHooks(record.Contents.Entries, b.Rows())
	}
	return record
}

// Run runs a batch under the lock, and notes its objects in the journal's record.
func (r Runner) Run(ctx context.Context, b Batch) ([]*outcome.Row, error) {
	if b.plan == nil {
		return nil, nil
	}
	record := r.Journal.Record
	executor := execute.Executor{Remover: b.tools.Remover, Rollout: rollout.Config{Reader: b.tools.Remover.Reader, Wait: b.tools.Wait}}
	executor.Rollout.Writer, executor.Rollout.Revision = &executor.Remover.Writer, record.Latest().Number
	done, err := executor.Run(ctx, b.plan)
	record.Contents.Entries = plan.WithHooks(record.Contents.Entries, done.Rows.Steps)
	return slices.Clip(done.Rows.Steps), err
}

// Alone plans a command's hooks, and holds the lock while it runs them.
func (r Runner) Alone(ctx context.Context, command annotations.Command) ([]*outcome.Row, error) {
	batch, err := r.Plan(ctx, command)
	if err != nil || batch.plan == nil || r.Options.DryRun {
		return batch.Rows(), err
	}
	held, err := r.Journal.Lock(ctx, Listing(r.Journal.Record, batch))
	if err != nil {
		return nil, err
	}
	rows, err := r.Run(held, batch)
	return rows, errors.Join(err, r.Journal.Unlock(held))
}
