package registry

import (
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
)

// counter is a transport that sends nothing.
type counter struct{ requests atomic.Int64 }

func (c *counter) RoundTrip(*http.Request) (*http.Response, error) {
	c.requests.Add(1)
	return nil, http.ErrNotSupported
}

func TestPlainHTTPStaysOnThisMachine(t *testing.T) {
	for url, want := range map[string]int64{
		"https://registry.example": 1, "http://localhost:5000": 1, "http://127.0.0.1": 1, "http://[::1]:5000": 1,
		"http://registry.example": 0, "http://192.0.2.1:5000": 0, "http://localhost.example": 0,
	} {
		next := &counter{}
		_, err := encryptedOnly{next}.RoundTrip(httptest.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)) //nolint:bodyclose // There is none.
		if next.requests.Load() != want {
			t.Errorf("%s: passed on %d requests: %v", url, next.requests.Load(), err)
		}
	}
}
