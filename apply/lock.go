package apply

import (
	"context"
	"errors"
	"fmt"
	"time"

	"berth.dev/berth/internal/cluster"
	"berth.dev/berth/internal/poller"
	"berth.dev/berth/inventory"
)

// recordTimeout is the time that writing the record gets once the job's own has ended.
const recordTimeout = 30 * time.Second

// recording returns a context for writes to the record. They do not queue
// behind other requests, and outlast a timeout or a signal.
func recording(ctx context.Context) (context.Context, context.CancelFunc) {
	writing, cancel := context.WithCancelCause(cluster.With(context.WithoutCancel(ctx), cluster.Treatment{Unlimited: true}))
	stop := context.AfterFunc(ctx, func() {
		_ = cluster.Sleep(writing, recordTimeout)
		cancel(fmt.Errorf("it took more than a further %s", recordTimeout))
	})
	return writing, func() {
		stop()
		cancel(nil)
	}
}

// openFree is open for a job that is going to write. It returns once no live
// run holds the instance.
func (j *job) openFree(ctx context.Context) error {
	// A lock that is still on the record of an earlier call has been seen to lapse.
	var lapsed *inventory.Lock
	if j.record != nil {
		lapsed = j.record.Lock
	}
	if err := j.open(ctx); err != nil || j.record.Lock == nil || j.record.Lock.Same(lapsed) {
		return err
	}
	holder := j.record.Lock.Holder
	if j.opts.DryRun {
		j.note("a run of " + holder + " holds the instance, so this may soon be out of date")
		return nil
	}
	j.emit(Event{Phase: Locking})
	j.emit(Event{Note: fmt.Sprintf("%s holds the instance; a lock that is not renewed lapses after %s", holder, inventory.Lapse)})
	record, err := j.store.AwaitFree(ctx, j.record, j.started.Add(j.opts.LockTimeout))
	if err != nil && expired(ctx) {
		return fmt.Errorf("%w and a longer --timeout, which ended the wait", &inventory.HeldError{Instance: j.name, Lock: *j.record.Lock})
	}
	if err != nil {
		return cluster.Plain(ctx, err)
	}
	j.record = record
	return j.lookAfresh(ctx)
}

// lookAfresh drops what the job has seen, since another run has been at work.
func (j *job) lookAfresh(ctx context.Context) (err error) {
	j.view = poller.New(j.client)
	context.AfterFunc(j.life, j.view.Close)
	j.catalog, err = j.client.Rediscover(ctx, j.catalog)
	return err
}

// acquire locks the instance and stores the record as the job has changed it.
// The context it returns lets a write through only while the lock is sure, and
// ends if the lock is lost.
func (j *job) acquire(ctx context.Context) (context.Context, error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	writing, cancel := recording(ctx)
	defer cancel()
	holder := j.opts.Actor.Name
	if j.opts.Actor.JobURL != "" {
		holder += " (" + j.opts.Actor.JobURL + ")"
	}
	lease, err := j.store.Acquire(writing, j.record, holder)
	if err != nil {
		if !errors.Is(err, inventory.ErrChanged) {
			err = fmt.Errorf("recording the run: %w", explainRecordError(writing, j.namespace, err))
		}
		return nil, err
	}
	j.lease = lease
	held, lose := context.WithCancelCause(cluster.With(ctx, cluster.Treatment{Guard: lease.Assure}))
	go func() {
		select {
		case <-lease.Lost():
			lose(inventory.ErrLockLost)
		case <-held.Done():
			lose(nil)
		}
	}()
	return held, nil
}

// release records how the job ended and unlocks.
func (j *job) release(ctx context.Context) error {
	writing, cancel := recording(ctx)
	defer cancel()
	err := j.lease.Release(writing, j.record)
	if j.recorded = err == nil; err != nil {
		return fmt.Errorf("recording the outcome: %w", cluster.Plain(writing, err))
	}
	return nil
}
