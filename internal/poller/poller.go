// Package poller caches live objects with one list and watch for each kind and namespace, shared by
// all callers. A failed read never removes or replaces what is cached.
package poller

import (
	"context"
	"sync"

	"berth.dev/berth/internal/cluster"
)

// Poller holds the streams of one cluster. It is safe for concurrent use.
type Poller struct {
	client *cluster.Client
	life   context.Context //nolint:containedctx // streams outlive the calls that start them
	stop   context.CancelFunc

	mu      sync.Mutex
	streams map[cluster.Query]*Stream
}

// New returns a poller, which runs until it is closed.
func New(client *cluster.Client) *Poller {
	life, stop := context.WithCancel(context.Background())
	return &Poller{client: client, life: life, stop: stop, streams: map[cluster.Query]*Stream{}}
}

// Close ends every stream.
func (p *Poller) Close() { p.stop() }

// Stream returns the stream for a query. A new one begins its first list.
func (p *Poller) Stream(query cluster.Query) *Stream {
	p.mu.Lock()
	defer p.mu.Unlock()
	stream, ok := p.streams[query]
	if !ok {
		stream = newStream(p.client, query)
		p.streams[query] = stream
		go stream.run(p.life)
	}
	return stream
}
