package inventory

import (
	"context"
	"fmt"
	"time"
)

const (
	// LeaseDuration is how long a lock must go unrenewed before another run may take it.
	LeaseDuration = 15 * time.Second

	renewInterval = 2 * time.Second
	// assured is how long after a renewal was sent its holder may begin a
	// write. The rest of LeaseDuration is for that write to land.
	assured       = 10 * time.Second
	watchInterval = 250 * time.Millisecond
)

// Lock says which run holds an instance.
type Lock struct {
	// ID is random for each run, and Holder is for people.
	ID     string    `json:"id"`
	Holder string    `json:"holder"`
	Since  time.Time `json:"since"`
	// RenewCount goes up with every write of the holder. It is the only sign of
	// life: times from another machine's clock prove nothing.
	RenewCount int `json:"beat"`
}

// Same reports whether both are one run's lock, with no sign of life between them.
func (l *Lock) Same(other *Lock) bool {
	return l != nil && other != nil && l.ID == other.ID && l.RenewCount == other.RenewCount
}

// HeldError says that another run, which is alive, holds the instance.
type HeldError struct {
	Instance string
	Lock     Lock
}

func (e *HeldError) Error() string {
	return fmt.Sprintf("instance %s is held by %s, for %s now; wait for that run to end, or pass --lock-timeout",
		e.Instance, e.Lock.Holder, max(0, time.Since(e.Lock.Since)).Round(time.Second))
}

// AwaitFree returns the record once no live run holds it: its lock has been
// released, or has stayed the same for [LeaseDuration]. A lock that is seen to be
// renewed after the deadline gives a [HeldError].
func (s *Store) AwaitFree(ctx context.Context, record *Record, deadline time.Time) (*Record, error) {
	var silence time.Duration
	for lastAsked := time.Now(); record.Lock != nil; {
		pause := watchInterval
		if silence > 2*renewInterval {
			// The holder is most likely dead, and there is no release to catch.
			pause = min(renewInterval*3/4, LeaseDuration-silence)
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
		asked := time.Now()
		next, err := s.getHead(ctx, record.Namespace, record.Name)
		if err != nil {
			return nil, err
		}
		switch {
		case next.Lock == nil:
		case next.Lock.Same(record.Lock):
			// An outage that kept this run from looking kept the holder from renewing too.
			silence, lastAsked = silence+min(asked.Sub(lastAsked), renewInterval), asked
		case time.Now().After(deadline):
			return nil, &HeldError{Instance: record.Name, Lock: *next.Lock}
		default:
			silence, lastAsked = 0, time.Now()
		}
		if next.Lock != nil && silence < LeaseDuration {
			record = next
			continue
		}
		if record, err = s.withContents(ctx, next); err != nil || record == next {
			return record, err
		}
		silence, lastAsked = 0, time.Now()
	}
	return record, nil
}
