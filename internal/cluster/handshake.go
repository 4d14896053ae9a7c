package cluster

import (
	"net/http"
	"net/http/httptrace"
	"sync"
	"sync/atomic"
	"time"
)

// handshakeWait bounds the delay that oneHandshake adds when the address is unreachable.
const handshakeWait = time.Second

// oneHandshake holds requests back until the first has a connection, which over
// HTTP/2 they then share. net/http would open one for each and keep only one.
type oneHandshake struct {
	next      http.RoundTripper
	begun     atomic.Bool
	connected chan struct{}
}

func newOneHandshake(next http.RoundTripper) http.RoundTripper {
	return &oneHandshake{next: next, connected: make(chan struct{})}
}

func (h *oneHandshake) RoundTrip(req *http.Request) (*http.Response, error) {
	if h.begun.CompareAndSwap(false, true) {
		release := sync.OnceFunc(func() { close(h.connected) })
		defer release()
		trace := &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { release() }}
		return h.next.RoundTrip(req.WithContext(httptrace.WithClientTrace(req.Context(), trace)))
	}
	select {
	case <-h.connected:
	case <-req.Context().Done():
	case <-time.After(handshakeWait):
	}
	return h.next.RoundTrip(req)
}
