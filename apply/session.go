package apply

import (
	"context"
	"fmt"
	"sync"
	"time"

	"berth.dev/berth/apply/internal/ownership"
	"berth.dev/berth/apply/internal/progress"
	"berth.dev/berth/internal/poller"
	"berth.dev/berth/object"
)

// session is one call of the library. The instances in it share one poller.
type session struct {
	cluster *Cluster
	opts    Options
	poller  *poller.Poller
	life    context.Context //nolint:containedctx // ends the pollers that operations add
	// selector picks the objects of all the session's instances.
	selector string
	// callbacks has events and inputs delivered one at a time.
	callbacks sync.Mutex
}

// begin starts a session for the named instances, or for all if none is named.
// The context it returns carries the timeout.
func (c *Cluster) begin(ctx context.Context, opts Options, names ...string) (context.Context, *session, func()) {
	deadline := time.Now().Add(opts.Timeout)
	if !opts.Deadline.IsZero() && opts.Deadline.Before(deadline) {
		deadline = opts.Deadline
	}
	ctx, cancel := context.WithDeadlineCause(ctx, deadline, fmt.Errorf("%w after %s", ErrTimeout, opts.Timeout))
	life, end := context.WithCancel(context.WithoutCancel(ctx))
	s := &session{cluster: c, opts: opts, poller: poller.New(c.client), life: life, selector: ownership.Selector(names...)}
	return ctx, s, func() {
		cancel()
		end()
		s.poller.Close()
		// This run or another may have changed a CRD or an APIService by the next call.
		c.client.ExpireDiscovery()
	}
}

func (s *session) newReporter(owner ownership.Instance) *progress.Reporter {
	if s.opts.OnEvent == nil {
		return progress.New(owner, nil)
	}
	return progress.New(owner, func(event Event) {
		s.callbacks.Lock()
		defer s.callbacks.Unlock()
		s.opts.OnEvent(event)
	})
}

// shareSecrets shows an input to those who mask what is printed or recorded.
func (s *session) shareSecrets(instance object.Instance) {
	if s.cluster.seen.AddInstance(instance); s.opts.OnInput != nil {
		s.callbacks.Lock()
		defer s.callbacks.Unlock()
		s.opts.OnInput(instance)
	}
}
