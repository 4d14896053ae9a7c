// Package journal keeps an instance's inventory through one operation: it opens it,
// takes the lock, and records the intent and the outcome.
package journal

import (
	"context"
	"fmt"
	"time"

	"berth.dev/berth/apply/internal/outcome"
	"berth.dev/berth/apply/internal/ownership"
	"berth.dev/berth/apply/internal/progress"
	"berth.dev/berth/apply/result"
	"berth.dev/berth/internal/apierr"
	"berth.dev/berth/internal/cluster"
	"berth.dev/berth/inventory"
)

// writeTimeout is the time that writing the inventory gets once the operation's own has ended.
const writeTimeout = 30 * time.Second

// Journal is not safe for concurrent use.
type Journal struct {
	Store    *inventory.Store
	Owner    ownership.Instance
	Actor    inventory.Actor
	Reporter *progress.Reporter

	// Record is the inventory as it was last read or written.
	Record *inventory.Record
	// Recorded says that the inventory holds the operation's outcome.
	Recorded bool

	lease *inventory.Lease
}

// Read reads the inventory.
func (j *Journal) Read(ctx context.Context) (err error) {
	j.Record, err = j.Store.Get(ctx, j.Owner.Namespace, j.Owner.Name)
	return ExplainError(ctx, j.Owner.Namespace, err)
}

// ExplainError says which permissions the inventory needs, if err is about those.
func ExplainError(ctx context.Context, namespace string, err error) error {
	if !apierr.IsAccessDenial(err) {
		return cluster.UnwrapURLError(ctx, err)
	}
	kind, where := "role", " --namespace="+namespace
	if namespace == "" {
		kind, where = "clusterrole", ""
	}
	return fmt.Errorf("%w\nberth keeps its inventory in Secrets, which the built-in view role cannot read. With view, this is enough to look; a deploy needs create, update and delete too:\n"+
		"  kubectl create %[2]s berth --verb=get,list --resource=secrets%[3]s\n  kubectl create %[2]sbinding berth --%[2]s=berth --user=USER%[3]s", err, kind, where)
}

// AwaitFree returns once no live run holds the instance, or gives up at a deadline.
func (j *Journal) AwaitFree(ctx context.Context, deadline time.Time) error {
	lock := *j.Record.Lock
	j.Reporter.Phase(result.Locking, 0)
	j.Reporter.Say(fmt.Sprintf("%s holds the instance; a lock that is not renewed lapses after %s", lock.Holder, inventory.LeaseDuration))
	record, err := j.Store.AwaitFree(ctx, j.Record, deadline)
	if err != nil && outcome.Expired(ctx) {
		return fmt.Errorf("%w and a longer --timeout, which ended the wait", &inventory.HeldError{Instance: j.Owner.Name, Lock: lock})
	}
	if err == nil {
		j.Record = record
	}
	return cluster.UnwrapURLError(ctx, err)
}

// detached runs a write to the inventory. It does not queue behind other requests,
// and outlasts a timeout or a signal.
func detached(ctx context.Context, what string, do func(context.Context) error) error {
	writing, cancel := context.WithCancelCause(cluster.WithOptions(context.WithoutCancel(ctx), cluster.RequestOptions{Unlimited: true}))
	defer cancel(nil)
	defer context.AfterFunc(ctx, func() {
		_ = cluster.Sleep(writing, writeTimeout)
		cancel(fmt.Errorf("it took more than a further %s", writeTimeout))
	})()
	if err := do(writing); err != nil {
		return fmt.Errorf("%s: %w", what, cluster.UnwrapURLError(writing, err))
	}
	return nil
}

// Lock takes the lock and stores a record in one write. If another run has changed
// the inventory, the error is [inventory.ErrChanged]. The context ends if the lock is lost.
func (j *Journal) Lock(ctx context.Context, record *inventory.Record) (context.Context, error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	holder := j.Actor.Name
	if j.Actor.JobURL != "" {
		holder += " (" + j.Actor.JobURL + ")"
	}
	if err := detached(ctx, "recording the run", func(ctx context.Context) (err error) {
		j.lease, err = j.Store.Acquire(ctx, record, holder)
		return ExplainError(ctx, j.Owner.Namespace, err)
	}); err != nil {
		return nil, err
	}
	j.Record = record
	held, lose := context.WithCancelCause(ctx)
	go func() {
		select {
		case <-j.lease.Lost():
			lose(inventory.ErrLockLost)
		case <-held.Done():
			lose(nil)
		}
	}()
	return held, nil
}

// HasLocked reports whether the operation has taken the lock.
func (j *Journal) HasLocked() bool { return j.lease != nil }

// EnsureHeld returns once the lock is sure to be held for a write that begins now.
func (j *Journal) EnsureHeld(ctx context.Context) error { return j.lease.EnsureHeld(ctx) }

// Unlock stores the record and gives up the lock.
func (j *Journal) Unlock(ctx context.Context) error {
	err := detached(ctx, "recording the outcome", func(ctx context.Context) error { return j.lease.Release(ctx, j.Record) })
	j.Recorded = err == nil
	return err
}

// Erase deletes the inventory, which also ends the lock.
func (j *Journal) Erase(ctx context.Context) error {
	return detached(ctx, "deleting the inventory", j.lease.Erase)
}
