package apply

import (
	"context"
	"errors"
	"fmt"
	"time"

	"berth.dev/berth/health"
	"berth.dev/berth/inventory"
)

// Rollback applies the manifests of an earlier revision as a new one, gated like
// any apply. Revision 0 means the latest earlier one that passed. It never
// shrinks a claim or changes a CRD. The result is never nil.
func (c *Cluster) Rollback(ctx context.Context, namespace, name string, revision int, opts Options) (*Result, error) {
	return c.rollBack(ctx, namespace, name, revision, nil, opts)
}

// rollBack undoes the run that has just failed, if one is given.
func (c *Cluster) rollBack(ctx context.Context, namespace, name string, revision int, failed *deploy, opts Options) (*Result, error) {
	// The failed run may have added a CRD.
	c.client.ExpireCatalog()
	ctx, s, end := c.begin(ctx, opts, name)
	defer end()
	d := &deploy{job: s.newJob(OpRollback, namespace, name)}
	if failed != nil {
		d.follows, d.wanted = failed.record.Latest().Number, failed.wanted
	}
	err := d.loadRevision(ctx, revision)
	if err == nil {
		err = d.survey(ctx)
	}
	if err == nil {
		err = d.vet(ctx, false)
	}
	if err == nil && !opts.DryRun {
		err = d.execute(ctx)
	}
	if err == nil && opts.DryRun {
		err = d.unrestored()
	}
	return d.result(err), err
}

// tolerate lets a rollback go on without an object that it cannot restore.
func (d *deploy) tolerate(ctx context.Context, it *item, err error) error {
	if err == nil || d.rollbackTo == 0 || it.live == nil || !d.owns(it.live) || ctx.Err() != nil || isOutage(err) || isAccessDenial(err) {
		return err
	}
	it.action, it.unrestored = Skipped, err
	it.setVerdict(health.Failed, "NotRestored", firstLine(err))
	return nil
}

func (d *deploy) unrestored() error {
	return each(d.items, func(it *item) error {
		if it.unrestored == nil {
			return nil
		}
		return fmt.Errorf("not rolled back: %w", it.unrestored)
	})
}

func (d *deploy) loadRevision(ctx context.Context, number int) (err error) {
	if err := d.openFree(ctx); err != nil {
		return err
	}
	if !d.record.Exists() {
		return d.notFound(ctx, d.namespace, d.name)
	}
	target := d.record.Revision(number)
	if number == 0 {
		// What "earlier" means must not shift if another run gets in first.
		target, d.follows = defaultTarget(d.record), d.record.Latest().Number
	}
	if target == nil {
		wanted := fmt.Sprint("revision ", number)
		if number == 0 {
			wanted = "earlier revision that passed with other manifests"
		}
		return fmt.Errorf("instance %s has no %s; see \"berth history %[1]s\"", d.name, wanted)
	}
	if d.instance, err = d.store.Instance(ctx, d.record, *target); err != nil {
		return err
	}
	d.rollbackTo = target.Number
	return d.load()
}

// defaultTarget is the latest revision that passed with another input. After a rollback that
// was cut short, that would be the very revision it was leaving, so it is resumed.
func defaultTarget(record *inventory.Record) *inventory.Revision {
	latest := record.Latest()
	if latest.RollbackTo != 0 && (latest.Outcome == inventory.Applying || latest.Outcome == inventory.Interrupted || latest.Outcome == inventory.Errored) {
		return record.Revision(latest.RollbackTo)
	}
	return record.LastGood(func(r inventory.Revision) bool { return !r.SameInput(*latest) })
}

// rollBackAfter follows a run that wrote and did not pass, if the user asked
// for that. It adds its own error to the run's.
func (d *deploy) rollBackAfter(ctx context.Context, failed *Result, runErr error) (*Result, error) {
	if !d.opts.RollbackOnFailure || !d.began || d.sound || ctx.Err() != nil || errors.Is(runErr, inventory.ErrLockLost) {
		return nil, runErr
	}
	if d.lease == nil {
		failed.Notes = append(failed.Notes, `not rolled back, since this run changed nothing; "berth rollback" goes back all the same`)
		return nil, runErr
	}
	target := d.record.LastGood(func(inventory.Revision) bool { return true })
	if target == nil {
		failed.Notes = append(failed.Notes, "not rolled back, since no earlier revision has passed")
		return nil, runErr
	}
	if target.SameInput(*d.record.Latest()) {
		failed.Notes = append(failed.Notes, fmt.Sprintf("not rolled back, since revision %d, the last that passed, has the same manifests", target.Number))
		return nil, runErr
	}
	d.emit(Event{Note: fmt.Sprint("rolling back to revision ", target.Number)})
	opts := d.opts
	opts.Diff, opts.Deadline = false, time.Time{}
	result, err := d.rollBack(ctx, d.namespace, d.name, target.Number, d, opts)
	if err != nil {
		err = fmt.Errorf("rolling back: %w", err)
	}
	return result, errors.Join(runErr, err)
}
