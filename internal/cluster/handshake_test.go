package cluster

import (
	"net/http"
	"net/http/httptest"
	"net/http/httptrace"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func TestRequestsWaitForTheFirstConnection(t *testing.T) {
	const instant = time.Millisecond
	for handshake, want := range map[time.Duration]time.Duration{instant: instant, dialTimeout: handshakeWait} {
		synctest.Test(t, func(t *testing.T) {
			began, sent := time.Now(), make(chan time.Duration, 3)
			through := newOneHandshake(network(func(req *http.Request) (*http.Response, error) {
				sent <- time.Since(began)
				if trace := httptrace.ContextClientTrace(req.Context()); trace != nil {
					time.Sleep(handshake)
					trace.GotConn(httptrace.GotConnInfo{})
				}
				time.Sleep(time.Minute)
				return nil, http.ErrAbortHandler
			}))
			var requests sync.WaitGroup
			for range cap(sent) {
				requests.Go(func() {
					_, _ = through.RoundTrip(httptest.NewRequest(http.MethodGet, "/", nil)) //nolint:bodyclose // there is no response
				})
			}
			requests.Wait()
			if got := []time.Duration{<-sent, <-sent, <-sent}; !slices.Equal(got, []time.Duration{0, want, want}) {
				t.Errorf("with a handshake of %s, the requests left after %v", handshake, got)
			}
		})
	}
}
