package cluster

import (
	"context"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// startupTime bounds the doubt where /readyz never says yes.
	startupTime  = 30 * time.Second
	probeTimeout = 2 * time.Second
)

// startup knows whether the server may have just restarted. It listens before
// it has loaded its roles, and until then refuses what it will allow.
type startup struct {
	readyz string
	// closed says that a connection has ended. Until one has, a new connection
	// replaces none: HTTP/1.1 opens one for each request that is under way.
	closed atomic.Bool

	mu sync.Mutex
	// broken is when a connection was last replaced, or zero if the server has
	// said since that it is ready, which it last did at cleared.
	broken, cleared time.Time
	// down is when the server last took no connection.
	down    time.Time
	probing bool
}

func (s *startup) noteClosed() { s.closed.Store(true) }

func (s *startup) noteOpened() {
	if s.closed.Load() {
		s.suspect(false)
	}
}

func (s *startup) suspect(wasDown bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.broken = time.Now(); wasDown {
		s.down = s.broken
	}
}

// mayExplain reports whether the answer to an attempt that began at the given
// time may come from a server that had yet to load its roles, issuers and CRDs.
func (s *startup) mayExplain(req *http.Request, resp *http.Response, began time.Time) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	doubted := time.Since(s.broken) < startupTime || s.cleared.After(began)
	switch resp.StatusCode {
	case http.StatusUnauthorized:
		// A new connection is no sign here: the server closes it after each 401.
		return doubted && time.Since(s.down) < startupTime
	case http.StatusOK:
		return doubted && req.Header.Get("Accept") == acceptDiscovery
	}
	return doubted && resp.StatusCode == http.StatusForbidden
}

// check asks the server whether it is ready, unless another caller is asking.
func (s *startup) check(ctx context.Context, link http.RoundTripper) {
	s.mu.Lock()
	broken, skip := s.broken, s.probing || s.broken.IsZero()
	s.probing = s.probing || !skip
	s.mu.Unlock()
	if skip {
		return
	}
	ready := s.isReady(ctx, link)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.probing = false; ready && s.broken.Equal(broken) {
		s.broken, s.cleared = time.Time{}, time.Now()
	}
}

func (s *startup) isReady(ctx context.Context, link http.RoundTripper) bool {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, s.readyz, http.NoBody)
	if err != nil {
		return false
	}
	resp, err := link.RoundTrip(req)
	if err != nil {
		return false
	}
	_ = resp.Body.Close()
	// A gateway that does not pass the path on will never say more.
	return resp.StatusCode == http.StatusOK || resp.StatusCode == http.StatusNotFound
}
