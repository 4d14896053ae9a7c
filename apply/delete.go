package apply

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"berth.dev/berth/apply/internal/hooks"
	"berth.dev/berth/apply/internal/kinds"
	"berth.dev/berth/apply/internal/outcome"
	"berth.dev/berth/apply/internal/prune"
	"berth.dev/berth/apply/internal/rbac"
	"berth.dev/berth/apply/internal/read"
	"berth.dev/berth/apply/internal/remove"
	"berth.dev/berth/apply/internal/snapshot"
	"berth.dev/berth/health"
	"berth.dev/berth/internal/lists"
	"berth.dev/berth/internal/parallel"
	"berth.dev/berth/inventory"
	"berth.dev/berth/object"
)

// Delete removes an instance's objects and then its inventory. If any object is not
// gone in time the inventory stays, so that another call can finish. The result is
// never nil.
func (c *Cluster) Delete(ctx context.Context, namespace, name string, opts Options) (*Result, error) {
	ctx, s, end := c.begin(ctx, opts, name)
	defer end()
	d := &deletion{op: s.newOperation(OpDelete, namespace, name)}
	err := d.run(ctx)
	for errors.Is(err, inventory.ErrChanged) {
		if err = d.op.startOver(ctx); err == nil {
			err = d.run(ctx)
		}
	}
	if !d.op.journal.HasLocked() && err != nil {
		d.rows, d.hooks.Rows = nil, nil
	}
	return d.op.result(append(d.hooks.Rows, d.rows...), err), err
}

// deletion takes one instance through a delete.
type deletion struct {
	op        *operation
	reader    *read.Reader
	request   prune.Request
	rows      []*outcome.Row
	decisions prune.Decisions
	hooks     hooks.Deletion
}

func (d *deletion) run(ctx context.Context) error {
	opts := d.op.session.opts
	if err := d.plan(ctx); err != nil || opts.DryRun {
		return err
	}
	// The revision keeps its verdict, in case the user thinks better of it and rolls back.
	record := d.hooks.Listing(d.op.journal.Record)
	record.Latest().Message = "a delete by " + opts.Actor.Name + " began and did not finish"
	held, err := d.op.journal.Lock(ctx, record)
	if err != nil {
		return err
	}
	if passed, err := d.hooks.Before(held, func(ctx context.Context) error {
		return cmp.Or(d.op.startOver(ctx), d.decide(ctx))
	}); !passed {
		remove.KeepPending(d.rows, "the pre-delete hooks did not pass")
		return errors.Join(err, d.op.journal.Unlock(held))
	}
	d.op.reporter.Phase(Deleting, len(d.rows))
	home := kinds.NamespaceRef(d.op.owner.Namespace)
	homeRows := lists.Filter(d.rows, func(row *outcome.Row) bool { return row.Ref == home })
	removal, err := d.op.remover(d.reader).Start(held, d.request, d.rows)
	if err == nil {
		err = errors.Join(removal.Run(held, opts.Wait, home), removal.Blocked())
	}
	gone := outcome.State(d.rows, err, false) == health.Ready
	if gone {
		gone, err = d.hooks.After(held)
	}
	if gone {
		// The namespace is asked to go while the inventory still lists it. If the run ends here, the inventory goes with it.
		err = removal.Request(held, homeRows)
	}
	if !gone || err != nil {
		// What is gone stays listed, so that status does not call the rest a whole instance.
		remove.KeepPending(d.rows, "the deletions before it did not finish")
		return errors.Join(err, d.op.journal.Unlock(held))
	}
	if err := d.op.journal.Erase(held); err != nil && (len(homeRows) == 0 || homeRows[0].Action != Pruned || !errors.Is(err, inventory.ErrLockLost)) {
		return err
	}
	d.op.journal.Recorded = true
	return removal.Await(ctx, homeRows, opts.Wait)
}

func (d *deletion) plan(ctx context.Context) error {
	op, opts := d.op, d.op.session.opts
	op.reporter.Phase(Planning, 0)
	if err := op.openFree(ctx); err != nil {
		return err
	}
	if !op.journal.Record.Exists() {
		return op.notFound(ctx)
	}
	op.judges, _ = outcome.NewJudges(nil)
	d.hooks = hooks.Deletion{}
	if err := d.decide(ctx); err != nil || opts.NoHooks || op.journal.Record.Latest().Source.Kind != object.Chart {
		return err
	}
	runner, err := op.hookRunner(ctx)
	if err == nil {
		d.hooks, err = runner.ForDelete(ctx, d.request, d.decisions)
	}
	return err
}

// decide reads the objects, and finds what is to become of each.
func (d *deletion) decide(ctx context.Context) error {
	op, opts := d.op, d.op.session.opts
	entries := op.journal.Record.Contents.Entries
	d.reader, d.request = op.newReader(op.session.selector), prune.Request{
		Owner: op.owner, Judges: op.judges, Deleting: true, IncludeProtected: opts.IncludeProtected, Diff: opts.Diff, CheckOwned: true,
		Candidates: lists.Map(entries, func(entry inventory.Entry) prune.Candidate { return prune.Candidate{Entry: entry} }),
	}
	reviewer, onInventory := rbac.Reviewer{Client: op.session.cluster.client}, rbac.ForInventory(op.owner, "update", "delete")
	var (
		decisions    prune.Decisions
		mayDeleteAll bool
	)
	if err := parallel.Do(func() (err error) {
		decisions, err = read.For(ctx, d.reader, func(v *snapshot.View) (prune.Decisions, error) { return prune.Decide(d.request, v) })
		return err
	}, func() error {
		// Asking for everything while the lists are read usually saves a round trip.
		mayDeleteAll = opts.DryRun || reviewer.Check(ctx, append(rbac.ForEntries("delete", entries, op.apis), onInventory...)) == nil
		return nil
	}); err != nil {
		return err
	}
	// With the rest of the instance, the conversion webhook that it needs would go.
	if i := slices.IndexFunc(decisions.All, func(one prune.Decision) bool { return one.Presence == snapshot.Unreadable }); i >= 0 {
		return decisions.All[i].Err
	}
	d.decisions = decisions
	op.reporter.Note(decisions.Notes...)
	d.rows = lists.Map(decisions.All, func(one prune.Decision) *outcome.Row { return one.Row(opts.Diff) })
	if opts.DryRun || mayDeleteAll && !decisions.Any(prune.Release) {
		return nil
	}
	return reviewer.Check(ctx, append(rbac.ForRemovals(decisions), onInventory...))
}
