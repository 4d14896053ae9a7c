package inventory

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
)

// inlineLimit keeps the Secret that every renewal rewrites small.
const inlineLimit = 128 << 10

// ErrLockLost says that another run took the instance over, or that its inventory
// was removed, while this run held it.
var ErrLockLost = errors.New("this run lost its lock on the instance and has stopped")

// Lease is a held lock, and the only way to change what an inventory lists.
type Lease struct {
	store        *Store
	stopRenewing context.CancelFunc
	lost         chan struct{}
	markLost     func()
	assuredUntil atomic.Pointer[time.Time]

	// mu orders the holder's writes, each of which builds on the last.
	mu     sync.Mutex
	record *Record
}

// Acquire takes the lock and stores the inventory as the caller has changed it,
// in one guarded write unless its contents are large. The inventory must come
// from [Store.AwaitFree]; if the stored one has moved on, the error is
// [ErrChanged]. Renewals carry the values of ctx but outlast it, until the
// lease is released.
func (s *Store) Acquire(ctx context.Context, record *Record, holder string) (*Lease, error) {
	lease := s.newLease(ctx, record, holder)
	if err := lease.save(ctx, record, false); err != nil {
		lease.abandon(ctx)
		if errors.Is(err, ErrLockLost) {
			return nil, ErrChanged
		}
		return nil, err
	}
	return lease, nil
}

// newLease returns a lease that takes the lock with its first write.
func (s *Store) newLease(ctx context.Context, record *Record, holder string) *Lease {
	lease := &Lease{store: s, lost: make(chan struct{})}
	lease.markLost = sync.OnceFunc(func() { close(lease.lost) })
	lease.assuredUntil.Store(&time.Time{})
	lease.record = &Record{
		Name: record.Name, Namespace: record.Namespace, Bundle: record.Bundle, Created: record.Created,
		Revisions: slices.Clone(record.Revisions), stored: record.stored,
		Lock: &Lock{ID: rand.String(16), Holder: holder, Since: time.Now().UTC().Truncate(time.Second)},
	}
	if !record.Exists() {
		// Nothing in empty contents can fail to pack.
		lease.record.stored.packed, _ = pack(Contents{})
	}
	var renewals context.Context
	renewals, lease.stopRenewing = context.WithCancel(context.WithoutCancel(ctx))
	go lease.renew(renewals)
	return lease
}

// abandon spares the next run the wait for the lease to expire, if the server lets it.
func (l *Lease) abandon(ctx context.Context) {
	defer l.stopRenewing()
	if !l.assuredUntil.Load().IsZero() {
		ctx, cancel := context.WithTimeout(ctx, renewInterval)
		defer cancel()
		_ = l.write(ctx, true, func(*Record) {})
	}
}

// Lost is closed when the lock is known to be lost.
func (l *Lease) Lost() <-chan struct{} { return l.lost }

// EnsureHeld returns once the lock is sure to be held for a write that begins now.
// After an outage that is when a renewal has got through.
func (l *Lease) EnsureHeld(ctx context.Context) error {
	for {
		select {
		case <-l.lost:
			return ErrLockLost
		default:
		}
		// The monotonic clock stands still while a machine sleeps, so the wall clock must agree.
		if now, until := time.Now(), *l.assuredUntil.Load(); now.Before(until) && now.Round(0).Before(until) {
			return nil
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(watchInterval):
		}
	}
}

// StoreManifests writes the input of a revision that the inventory already lists,
// and deletes the parts that nothing needs any more.
func (l *Lease) StoreManifests(ctx context.Context, packed Packed) error {
	var sweeping sync.WaitGroup
	defer sweeping.Wait()
	sweeping.Go(func() { l.sweep(ctx) })
	return l.writeBlob(ctx, packed.Blob, packed.data)
}

// DropRevision drops the oldest revision that is not needed, from the stored
// inventory and from the caller's, and reports whether there was one. Its Secrets go
// with the next call of StoreManifests.
func (l *Lease) DropRevision(ctx context.Context, record *Record) (dropped bool, err error) {
	err = l.write(ctx, false, func(r *Record) {
		r.Free(r.Free(0) + 1)
		dropped, record.Revisions = len(r.Revisions) < len(record.Revisions), slices.Clone(r.Revisions)
	})
	return dropped, err
}

// Retract undoes Acquire for a run that could not begin, and gives up the lock.
func (l *Lease) Retract(ctx context.Context, record *Record, before *Record) error {
	if !before.Exists() {
		return l.Erase(ctx)
	}
	record.Bundle, record.Contents = before.Bundle, before.Contents
	l.mu.Lock()
	record.Revisions = slices.DeleteFunc(record.Revisions, func(revision Revision) bool {
		added := revision.Number > before.Latest().Number
		if added {
			l.record.stored.loose = append(l.record.stored.loose, revision.Manifests)
		}
		return added
	})
	l.mu.Unlock()
	if len(record.Revisions) == 0 {
		record.Revisions = []Revision{*before.Latest()}
	}
	return l.Release(ctx, record)
}

// sweep is best effort: what it cannot delete stays listed for a later run.
func (l *Lease) sweep(ctx context.Context) {
	l.mu.Lock()
	loose := slices.Clone(l.record.stored.loose)
	l.mu.Unlock()
	if l.store.deleteBlobs(ctx, l.record, loose) == nil {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.forget(loose...)
	}
}

func (l *Lease) forget(blobs ...Blob) {
	l.record.stored.loose = slices.DeleteFunc(slices.Clone(l.record.stored.loose), func(b Blob) bool { return slices.Contains(blobs, b) })
}

// Release stores the inventory and gives up the lock in the same write.
func (l *Lease) Release(ctx context.Context, record *Record) error {
	defer l.abandon(ctx)
	replaced := l.record.stored.parts
	if err := l.save(ctx, record, true); err != nil {
		return err
	}
	if replaced != nil && replaced != l.record.stored.parts {
		// They are listed as loose, so a later run would delete them too.
		_ = l.store.deleteBlobs(ctx, l.record, []Blob{*replaced})
	}
	return nil
}

// Erase deletes the inventory with all its parts, which also ends the lock.
func (l *Lease) Erase(ctx context.Context) error {
	defer l.abandon(ctx)
	if l.record.stored.parts != nil {
		// An inventory whose contents are missing could not be opened again.
		if err := l.save(ctx, &Record{Bundle: l.record.Bundle, Revisions: l.record.Revisions}, false); err != nil {
			return err
		}
	}
	if err := l.EnsureHeld(ctx); err != nil {
		return err
	}
	blobs := slices.Clone(l.record.stored.loose)
	for _, revision := range l.record.Revisions {
		blobs = append(blobs, revision.Manifests)
	}
	if err := l.store.deleteBlobs(ctx, l.record, blobs); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for {
		meta := l.record.stored.meta
		err := l.store.secrets(meta.Namespace).Delete(ctx, meta.Name, metav1.DeleteOptions{
			Preconditions: &metav1.Preconditions{UID: &meta.UID, ResourceVersion: &meta.ResourceVersion},
		})
		if apierrors.IsConflict(err) {
			var current *Record
			if current, err = l.catchUp(ctx, l.record.Lock.ID); err == nil {
				continue
			}
			if current != nil && current.stored.meta.UID != meta.UID {
				// An earlier try got through, and the name has been taken again.
				err = nil
			}
		}
		if err = ignoreNotFound(err); err == nil {
			l.record.Lock = nil
		}
		return err
	}
}

// save stores an inventory's contents and revisions. Large contents go to parts,
// which are listed as loose before they are written, so none is ever orphaned.
func (l *Lease) save(ctx context.Context, record *Record, unlock bool) error {
	data, err := pack(record.Contents)
	if err != nil {
		return err
	}
	var parts *Blob
	if bytes.Equal(data, l.record.stored.packed) {
		parts = l.record.stored.parts
	} else if len(data) > inlineLimit {
		parts = new(newBlob(data))
		if err := l.write(ctx, false, func(r *Record) { r.stored.loose = append(r.stored.loose, *parts) }); err != nil {
			return err
		}
		if err := l.writeBlob(ctx, *parts, data); err != nil {
			return err
		}
	}
	return l.write(ctx, unlock, func(r *Record) {
		if r.stored.parts != nil {
			r.stored.loose = append(r.stored.loose, *r.stored.parts)
		}
		if parts != nil {
			l.forget(*parts)
		}
		r.stored.packed, r.stored.parts = data, parts
		r.Bundle, r.Revisions = record.Bundle, slices.Clone(record.Revisions)
	})
}

func (l *Lease) write(ctx context.Context, unlock bool, change func(*Record)) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	lock := l.record.Lock
	if lock == nil {
		return ErrLockLost
	}
	change(l.record)
	if lock.RenewCount++; unlock {
		l.record.Lock = nil
	}
	for {
		sent := time.Now()
		err := l.store.swap(ctx, l.record)
		if err == nil {
			l.assuredUntil.Store(new(sent.Add(assured)))
		}
		if !errors.Is(err, ErrChanged) {
			return err
		}
		if current, err := l.catchUp(ctx, lock.ID); err != nil {
			if unlock && current != nil && sameOutcome(current, l.record) {
				return nil
			}
			return err
		}
	}
}

// catchUp follows a conflict that may be of the holder's own making: a write
// whose answer was lost, or a label that someone has put on the Secret.
func (l *Lease) catchUp(ctx context.Context, lockID string) (*Record, error) {
	current, err := l.store.getHead(ctx, l.record.Namespace, l.record.Name)
	if err != nil {
		return nil, err
	}
	if current.Lock == nil || current.Lock.ID != lockID {
		l.markLost()
		return current, ErrLockLost
	}
	l.record.stored.meta = current.stored.meta
	return current, nil
}

// sameOutcome reports whether the stored inventory holds how ours ended.
func sameOutcome(stored, ours *Record) bool {
	latest := ours.Latest()
	if latest == nil {
		return false
	}
	theirs := stored.Revision(latest.Number)
	return theirs != nil && theirs.Outcome == latest.Outcome && theirs.Finished.Equal(latest.Finished)
}

func (l *Lease) renew(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(renewInterval):
		}
		if l.assuredUntil.Load().IsZero() {
			continue
		}
		attempt, cancel := context.WithTimeout(ctx, 2*renewInterval)
		err := l.write(attempt, false, func(*Record) {})
		cancel()
		if errors.Is(err, ErrLockLost) {
			return
		}
	}
}
