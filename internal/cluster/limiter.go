package cluster

import (
	"context"
	"math"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

const (
	initialWidth = 100
	minWidth     = 2
	maxWidth     = 200
)

// limiter admits requests up to a width that follows what the server accepts,
// and optionally no faster than a fixed rate. Unlike client-go's limiter it
// never fails a request for a deadline that has not come yet.
type limiter struct {
	mu    sync.Mutex
	width float64
	// narrowings counts the times that the width was halved.
	narrowings int
	active     int
	queue      []*ticket
	ceiling    *rate.Limiter
	timerSet   bool
}

type ticket struct {
	admitted  chan struct{}
	abandoned bool
	// narrowings is the limiter's count at admission.
	narrowings int
}

func newLimiter(qps float64) *limiter {
	ceiling := rate.NewLimiter(rate.Inf, 0)
	if qps > 0 {
		ceiling = rate.NewLimiter(rate.Limit(qps), int(math.Ceil(qps)))
	}
	return &limiter{width: initialWidth, ceiling: ceiling}
}

// acquire waits for a slot, which the caller must release.
func (l *limiter) acquire(ctx context.Context) (*ticket, error) {
	t := &ticket{admitted: make(chan struct{})}
	l.mu.Lock()
	l.queue = append(l.queue, t)
	l.admit()
	l.mu.Unlock()

	select {
	case <-t.admitted:
		return t, nil
	case <-ctx.Done():
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	select {
	case <-t.admitted:
		l.active--
		l.admit()
	default:
		t.abandoned = true
	}
	return nil, context.Cause(ctx)
}

// release frees a slot and adapts the width to how the server answered.
func (l *limiter) release(t *ticket, throttled bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.active--
	switch {
	case t.narrowings != l.narrowings:
		// The requests that were under way together are refused together,
		// which is one signal and not many.
	case throttled:
		l.width = max(minWidth, min(l.width, float64(l.active+1))/2)
		l.narrowings++
	case l.narrowings == 0:
		l.width = min(maxWidth, l.width+1)
	default:
		// The server has shown its limit, so it is approached by one slot a round trip.
		l.width = min(maxWidth, l.width+1/l.width)
	}
	l.admit()
}

func (l *limiter) admit() {
	for l.active < int(l.width) && len(l.queue) > 0 {
		if next := l.queue[0]; !next.abandoned {
			if !l.ceiling.Allow() {
				l.admitLater()
				return
			}
			l.active++
			next.narrowings = l.narrowings
			close(next.admitted)
		}
		l.queue = l.queue[1:]
	}
}

func (l *limiter) admitLater() {
	if l.timerSet {
		return
	}
	l.timerSet = true
	seconds := (1 - l.ceiling.Tokens()) / float64(l.ceiling.Limit())
	time.AfterFunc(time.Duration(seconds*float64(time.Second)), func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.timerSet = false
		l.admit()
	})
}
