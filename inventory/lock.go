package inventory

import (
	"context"
	"fmt"
	"time"
)

const (
	// Lapse is how long a lock must go unrenewed before another run may take it.
	Lapse = 15 * time.Second

	renewInterval = 2 * time.Second
	// assured is how long after a renewal was sent its holder may begin a
	// write. The rest of Lapse is for that write to land.
	assured       = 10 * time.Second
	watchInterval = 250 * time.Millisecond
)

// Lock says which run holds an instance.
type Lock struct {
	// ID is random for each run, and Holder is for people.
	ID     string    `json:"id"`
	Holder string    `json:"holder"`
	Since  time.Time `json:"since"`
	// Beat goes up with every write of the holder. It is the only sign of
	// life: times from another machine's clock prove nothing.
	Beat int `json:"beat"`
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
// released, or has stayed the same for [Lapse]. A lock that is seen to be
// renewed after the deadline gives a [HeldError].
func (s *Store) AwaitFree(ctx context.Context, record *Record, deadline time.Time) (*Record, error) {
	for unchangedSince := time.Now(); record.Lock != nil; {
		select {
		case <-time.After(watchInterval):
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
		asked := time.Now()
		next, err := s.Get(ctx, record.Namespace, record.Name)
		if err != nil {
			return nil, err
		}
		switch {
		case next.Lock == nil:
		case next.Lock.ID == record.Lock.ID && next.Lock.Beat == record.Lock.Beat:
			if asked.Sub(unchangedSince) >= Lapse {
				return next, nil
			}
		case time.Now().After(deadline):
			return nil, &HeldError{Instance: record.Name, Lock: *next.Lock}
		default:
			unchangedSince = time.Now()
		}
		record = next
	}
	return record, nil
}
