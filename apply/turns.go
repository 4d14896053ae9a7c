package apply

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
)

// executeAll runs the plans. untimed is the caller's context, on which a
// rollback gets a timeout of its own.
func executeAll(untimed, ctx context.Context, members []*member) {
	var (
		running sync.WaitGroup
		stopped atomic.Bool
	)
	// A prune counts too: it may take away what a later instance rests on.
	writes := map[*member]bool{}
	for _, m := range members {
		writes[m] = m.needsRevision()
	}
	followsWrites := map[*member]bool{}
	for _, m := range members {
		followsWrites[m] = slices.ContainsFunc(m.earlier(), func(other *member) bool { return writes[other] })
		if followsWrites[m] {
			// Its turn may be minutes away, and it must not then go by what it saw now.
			m.stayCurrent()
		}
	}
	for _, m := range members {
		running.Go(func() {
			defer close(m.done)
			if !followsWrites[m] && !writes[m] {
				m.checkAhead(ctx)
			} else if m.awaitTurn(); !stopped.Load() || len(m.after) == 0 {
				m.err = m.execute(ctx)
				m.outcome = m.result(m.err)
			}
			if m.outcome != nil && !m.passed() {
				stopped.Store(true)
				m.outcome.Rollback, m.err = m.rollBackAfter(untimed, m.outcome, m.err)
			}
		})
	}
	running.Wait()
}

// checkAhead judges an instance with nothing to write, after others with nothing,
// without waiting for them. If one of them does not pass, its turn never came.
func (m *member) checkAhead(ctx context.Context) {
	ctx, halt := context.WithCancelCause(ctx)
	defer halt(nil)
	var checking sync.WaitGroup
	checking.Go(func() {
		m.err = m.check(ctx)
		m.outcome = m.result(m.err)
	})
	m.awaitTurn()
	blocked := slices.ContainsFunc(m.after, func(other *member) bool { return !other.passed() })
	if blocked {
		halt(errHalted)
	}
	if checking.Wait(); blocked {
		m.outcome, m.err = nil, nil
	}
}

func (m *member) passed() bool {
	return m.err == nil && m.outcome != nil && m.outcome.State.Passes()
}

// awaitTurn waits for the earlier instances, each of which has waited for its own.
func (m *member) awaitTurn() {
	for _, other := range m.after {
		<-other.done
	}
}

// earlier returns the instances that this one waits for, directly or not.
func (m *member) earlier() []*member {
	var found []*member
	seen := map[*member]bool{}
	for queue := slices.Clone(m.after); len(queue) > 0; queue = queue[1:] {
		if other := queue[0]; !seen[other] {
			seen[other], found, queue = true, append(found, other), append(queue, other.after...)
		}
	}
	return found
}

func (d *deploy) stayCurrent() {
	for _, it := range d.items {
		if it.stream != nil {
			it.stream.Follow()
		}
	}
}
