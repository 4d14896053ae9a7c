package gate

import (
	"context"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"berth.dev/berth/health"
	"berth.dev/berth/internal/cluster"
	"berth.dev/berth/internal/poller"
)

// needsReread reports whether a verdict ends an entry's wait only because time
// has passed since its streams were last known to be current, and if so has them
// read again. A watch that has stalled or lags looks like one with no news, and
// would let a container settle that has crashed, or fail one that has recovered.
func (g *Gate) needsReread(e *entry, verdict health.Verdict, view poller.View, related *relatedObjects, now time.Time) bool {
	if !g.config.Waits || !e.judged || e.status.Verdict.State != health.Pending || verdict.State == health.Pending {
		return false
	}
	streams := related.answered
	if !e.Unwritten {
		streams = append(streams, e.Stream)
	}
	current := now
	for _, stream := range streams {
		if read := g.rereads.last(stream); read.Before(current) {
			current = read
		}
	}
	if current.Before(e.added) {
		current = e.added
	}
	if g.verdictOf(e, view, &relatedObjects{gate: g}, current).State != health.Pending {
		return false
	}
	if !current.Before(e.rereadSince) {
		e.rereadSince = now
	}
	for _, stream := range streams {
		if g.rereads.last(stream).Before(e.rereadSince) {
			g.rereads.start(stream, &e.own)
		}
	}
	return true
}

// rereader lists streams again in the background, one list at a time for each,
// whose answer serves all who wait for it.
type rereader struct {
	life   context.Context //nolint:containedctx // reads outlive the verdicts that start them
	client *cluster.Client

	mu sync.Mutex
	// began is when the last read that has been answered did.
	began map[*poller.Stream]time.Time
	// waiters has a stream while it is being read.
	waiters map[*poller.Stream][]*poller.Observer
}

func newRereader(life context.Context, client *cluster.Client) *rereader {
	return &rereader{life: life, client: client, began: map[*poller.Stream]time.Time{}, waiters: map[*poller.Stream][]*poller.Observer{}}
}

func (r *rereader) last(stream *poller.Stream) time.Time {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.began[stream]
}

func (r *rereader) start(stream *poller.Stream, waiter *poller.Observer) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.waiters[stream] == nil {
		go r.read(stream)
	}
	if !slices.Contains(r.waiters[stream], waiter) {
		r.waiters[stream] = append(r.waiters[stream], waiter)
	}
}

func (r *rereader) read(stream *poller.Stream) {
	for failures := 1; r.life.Err() == nil; failures++ {
		began := r.client.Now()
		err := stream.Relist(r.life)
		// What may not be listed is polled by name, and has no watch to stall.
		if err == nil || apierrors.IsForbidden(err) || apierrors.IsNotFound(err) {
			r.finish(stream, began)
			return
		}
		_ = cluster.Sleep(r.life, cluster.Backoff(failures))
	}
}

func (r *rereader) finish(stream *poller.Stream, began time.Time) {
	r.mu.Lock()
	waiters := r.waiters[stream]
	r.began[stream] = began
	delete(r.waiters, stream)
	r.mu.Unlock()
	for _, waiter := range waiters {
		waiter.Changed()
	}
}
