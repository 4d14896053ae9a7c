package cluster

import (
	"context"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// restartWindow is how long a restart is suspected if /readyz never reports ready.
	restartWindow = 30 * time.Second
	probeTimeout  = 2 * time.Second
)

// restartDetector tracks whether the API server may have just restarted. A starting server accepts
// connections before it has loaded RBAC, and until then forbids requests that it will allow later.
type restartDetector struct {
	readyz string
	// closed is set once a connection has closed. Before that, a new connection does not suggest a
	// restart: HTTP/1.1 opens one for each concurrent request.
	closed atomic.Bool

	mu sync.Mutex
	// suspectedAt is when a connection was last replaced, or zero if /readyz has succeeded since. readyAt
	// is when it last did.
	suspectedAt, readyAt time.Time
	// downAt is when dialing the server last failed.
	downAt  time.Time
	probing bool
}

func (s *restartDetector) noteClosed() { s.closed.Store(true) }

func (s *restartDetector) noteOpened() {
	if s.closed.Load() {
		s.suspectRestart(false)
	}
}

func (s *restartDetector) suspectRestart(wasDown bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.suspectedAt = time.Now(); wasDown {
		s.downAt = s.suspectedAt
	}
}

// mayBeStarting reports whether the answer to an attempt that began at the given
// time may come from a server that had yet to load its roles, issuers and CRDs.
func (s *restartDetector) mayBeStarting(req *http.Request, resp *http.Response, began time.Time) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	suspected := time.Since(s.suspectedAt) < restartWindow || s.readyAt.After(began)
	switch resp.StatusCode {
	case http.StatusUnauthorized:
		// A new connection proves nothing here, since the server closes the old one after each 401.
		return suspected && time.Since(s.downAt) < restartWindow
	case http.StatusOK:
		return suspected && req.Header.Get("Accept") == acceptDiscovery
	}
	return suspected && resp.StatusCode == http.StatusForbidden
}

// check asks the server whether it is ready, unless another caller is asking.
func (s *restartDetector) check(ctx context.Context, base http.RoundTripper) {
	s.mu.Lock()
	suspectedAt, skip := s.suspectedAt, s.probing || s.suspectedAt.IsZero()
	s.probing = s.probing || !skip
	s.mu.Unlock()
	if skip {
		return
	}
	ready := s.isReady(ctx, base)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.probing = false; ready && s.suspectedAt.Equal(suspectedAt) {
		s.suspectedAt, s.readyAt = time.Time{}, time.Now()
	}
}

func (s *restartDetector) isReady(ctx context.Context, base http.RoundTripper) bool {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, s.readyz, http.NoBody)
	if err != nil {
		return false
	}
	resp, err := base.RoundTrip(req)
	if err != nil {
		return false
	}
	_ = resp.Body.Close()
	// A proxy that does not forward /readyz always answers 404.
	return resp.StatusCode == http.StatusOK || resp.StatusCode == http.StatusNotFound
}
