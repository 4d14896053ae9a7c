package cluster

import (
	"context"
	"math"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

const (
	initialLimit = 100
	minLimit     = 2
	maxLimit     = 200
)

// limiter bounds the number of concurrent requests by a limit that adapts to 429s, and optionally
// their rate. Unlike client-go's rate limiter, it never fails a request before its deadline.
type limiter struct {
	mu    sync.Mutex
	limit float64
	// decreases counts the times that the limit was halved.
	decreases int
	active    int
	queue     []*slot
	rateLimit *rate.Limiter
	timerSet  bool
}

type slot struct {
	admitted  chan struct{}
	abandoned bool
	// decreases is the limiter's count at admission.
	decreases int
}

func newLimiter(qps float64) *limiter {
	rateLimit := rate.NewLimiter(rate.Inf, 0)
	if qps > 0 {
		rateLimit = rate.NewLimiter(rate.Limit(qps), int(math.Ceil(qps)))
	}
	return &limiter{limit: initialLimit, rateLimit: rateLimit}
}

// acquire waits for a slot, which the caller must release.
func (l *limiter) acquire(ctx context.Context) (*slot, error) {
	t := &slot{admitted: make(chan struct{})}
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

// release frees a slot, and lowers the limit if the request was throttled.
func (l *limiter) release(t *slot, throttled bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.active--
	switch {
	case t.decreases != l.decreases:
		// Concurrent requests are throttled together, so the limit is halved only once for them.
	case throttled:
		l.limit = max(minLimit, min(l.limit, float64(l.active+1))/2)
		l.decreases++
	case l.decreases == 0:
		l.limit = min(maxLimit, l.limit+1)
	default:
		// After the first 429, the limit grows by only one for each round trip.
		l.limit = min(maxLimit, l.limit+1/l.limit)
	}
	l.admit()
}

func (l *limiter) admit() {
	for l.active < int(l.limit) && len(l.queue) > 0 {
		if next := l.queue[0]; !next.abandoned {
			if !l.rateLimit.Allow() {
				l.admitLater()
				return
			}
			l.active++
			next.decreases = l.decreases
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
	seconds := (1 - l.rateLimit.Tokens()) / float64(l.rateLimit.Limit())
	time.AfterFunc(time.Duration(seconds*float64(time.Second)), func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.timerSet = false
		l.admit()
	})
}
