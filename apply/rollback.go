package apply

import (
	"context"
	"errors"
	"fmt"
	"time"

	"berth.dev/berth/apply/internal/execute"
	"berth.dev/berth/apply/internal/ownership"
	"berth.dev/berth/apply/internal/plan"
	"berth.dev/berth/inventory"
)

// Rollback applies the manifests of an earlier revision as a new one, gated like
// any apply. Revision 0 means the latest one that passed with another input. It never
// shrinks a PVC, changes a CRD or repeats a completed Job. The result is never nil.
func (c *Cluster) Rollback(ctx context.Context, namespace, name string, revision int, opts Options) (*Result, error) {
	return c.rollBack(ctx, ownership.Instance{Name: name, Namespace: namespace}, &deployment{rollbackTo: revision}, opts)
}

func (c *Cluster) rollBack(ctx context.Context, owner ownership.Instance, d *deployment, opts Options) (*Result, error) {
	ctx, s, end := c.begin(ctx, opts, owner.Name)
	defer end()
	d.op = s.newOperation(OpRollback, owner.Namespace, owner.Name)
	err := d.loadRevision(ctx)
	if err == nil {
		err = d.planAlone(ctx)
	}
	switch {
	case err != nil:
	case opts.DryRun:
		d.outcome, err = &execute.Outcome{Rows: d.plan.Rows()}, d.plan.Unrestored()
	default:
		err = d.execute(ctx)
	}
	return d.result(err), err
}

func (d *deployment) loadRevision(ctx context.Context) (err error) {
	if err := d.op.openFree(ctx); err != nil {
		return err
	}
	record := d.op.journal.Record
	if !record.Exists() {
		return d.op.notFound(ctx)
	}
	target, wanted := record.Revision(d.rollbackTo), fmt.Sprint("revision ", d.rollbackTo)
	if d.rollbackTo == 0 {
		// What "earlier" means must not shift if another run gets in first.
		target, wanted, d.follows = plan.RollbackTarget(record), "earlier revision that passed with other manifests", record.Latest().Number
	}
	if target == nil {
		return fmt.Errorf("instance %s has no %s; see \"berth history %[1]s\"", record.Name, wanted)
	}
	d.rollbackTo = target.Number
	if d.instance, err = d.op.session.cluster.store.Instance(ctx, record, *target); err != nil {
		return err
	}
	return d.load()
}

// rollBackAfter follows a run that wrote and did not pass, if the user asked for
// that. It adds its own error to the run's.
func (d *deployment) rollBackAfter(ctx context.Context, failed *Result, runErr error) (*Result, error) {
	c, opts, record := d.op.session.cluster, d.op.session.opts, d.op.journal.Record
	if !opts.RollbackOnFailure || d.outcome == nil || d.outcome.Progress.Passed || ctx.Err() != nil || errors.Is(runErr, inventory.ErrLockLost) {
		return nil, runErr
	}
	var reason string
	switch target := record.LastGood(nil); {
	case !d.op.journal.HasLocked():
		reason = `this run changed nothing; "berth rollback" goes back all the same`
	case target == nil:
		reason = "no earlier revision has passed"
	case target.SameInput(*record.Latest()):
		reason = fmt.Sprintf("revision %d, the last that passed, has the same manifests", target.Number)
	default:
		d.op.reporter.Say(fmt.Sprint("rolling back to revision ", target.Number))
		// The failed run may have added a CRD.
		c.client.ExpireDiscovery()
		opts.Diff, opts.Deadline = false, time.Time{}
		back := &deployment{rollbackTo: target.Number, follows: record.Latest().Number, shared: d.shared}
		r, err := c.rollBack(ctx, d.op.owner, back, opts)
		if err != nil {
			err = fmt.Errorf("rolling back: %w", err)
		}
		return r, errors.Join(runErr, err)
	}
	failed.Notes = append(failed.Notes, "not rolled back, since "+reason)
	return nil, runErr
}
