package cluster

import (
	"context"
	"errors"
	"net"
	"net/http"
	"sync"
	"time"

	utilnet "k8s.io/apimachinery/pkg/util/net"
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

	mu sync.Mutex
	// broken is when a connection last failed, or zero if the server has said
	// since that it is ready.
	broken  time.Time
	probing bool
}

// mayBeRestart reports whether a whole connection failed, not just one request on it.
func mayBeRestart(err error) bool {
	return errors.As(err, new(*net.OpError)) || utilnet.IsProbableEOF(err) || utilnet.IsHTTP2ConnectionLost(err)
}

func (s *startup) suspect() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.broken = time.Now()
}

func (s *startup) possible() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return time.Since(s.broken) < startupTime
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
		s.broken = time.Time{}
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
