package cluster

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httptrace"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"k8s.io/client-go/rest"

	"berth.dev/berth/internal/apierr"
)

// network stands in for the network. These tests run on synctest's clock, so the
// durations in them are exact and cost nothing.
type network func(*http.Request) (*http.Response, error)

func (l network) RoundTrip(req *http.Request) (*http.Response, error) {
	if trace := httptrace.ContextClientTrace(req.Context()); trace != nil && trace.GetConn != nil {
		trace.GetConn("server")
		if trace.WroteRequest != nil {
			trace.WroteRequest(httptrace.WroteRequestInfo{})
		}
	}
	return l(req)
}

func answers(status int, body, retryAfter string) network {
	return func(*http.Request) (*http.Response, error) {
		return &http.Response{
			StatusCode: status, Status: http.StatusText(status),
			Header: http.Header{"Retry-After": {retryAfter}}, Body: io.NopCloser(strings.NewReader(body)),
		}, nil
	}
}

func fails(err error) network { return func(*http.Request) (*http.Response, error) { return nil, err } }

func after(delay time.Duration, then network) network {
	return func(req *http.Request) (*http.Response, error) {
		if err := Sleep(req.Context(), delay); err != nil {
			return nil, err
		}
		return then(req)
	}
}

// inTurn gives each attempt the next link, and the last one from then on.
func inTurn(links ...network) network {
	return func(req *http.Request) (*http.Response, error) {
		next := links[0]
		if len(links) > 1 {
			links = links[1:]
		}
		return next(req)
	}
}

// until uses first for so long after the first attempt.
func until(length time.Duration, first, then network) network {
	var began time.Time
	return func(req *http.Request) (*http.Response, error) {
		if began.IsZero() {
			began = time.Now()
		}
		if time.Since(began) < length {
			return first(req)
		}
		return then(req)
	}
}

func reconnected(then network) network {
	return func(req *http.Request) (*http.Response, error) {
		if trace := httptrace.ContextClientTrace(req.Context()); trace != nil {
			trace.GotConn(httptrace.GotConnInfo{})
		}
		return then(req)
	}
}

func cutOff(*http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(iotest.ErrReader(io.ErrUnexpectedEOF))}, nil
}

func newTransport(next network, contacted bool) *transport {
	t := &transport{next: next, limiter: newLimiter(0), clock: newServerClock(), restarts: &restartDetector{readyz: "https://server/readyz"}}
	t.contacted.Store(contacted)
	t.restarts.noteClosed()
	return t
}

// send returns the status of the answer, or 0 and the error.
func send(ctx context.Context, through *transport, method string) (int, error) {
	req, err := http.NewRequestWithContext(ctx, method, "https://server/api/v1/pods", strings.NewReader("body"))
	if err != nil {
		return 0, err
	}
	resp, err := through.RoundTrip(req)
	if err != nil {
		return 0, err
	}
	return resp.StatusCode, resp.Body.Close()
}

func TestRetries(t *testing.T) {
	const s = time.Second
	ok, refused := answers(200, "", ""), fails(&net.OpError{Op: "dial", Err: syscall.ECONNREFUSED})
	tests := map[string]struct {
		network     network
		firstTime   bool
		once        bool
		want        int
		least, most time.Duration
	}{
		"refusal is final":                 {network: inTurn(answers(403, "", ""), ok), want: 403},
		"conflict is final":                {network: inTurn(answers(409, "", ""), ok), want: 409},
		"500 about the object is final":    {network: inTurn(answers(500, "failed to create typed patch object", ""), ok), want: 500},
		"lasting 500":                      {network: answers(500, "", ""), want: 500, least: 20 * s, most: 22 * s},
		"lasting 503":                      {network: answers(503, "", ""), want: 503, least: 120 * s, most: 122 * s},
		"lasting 401":                      {network: answers(401, "", ""), want: 401, least: 2 * s, most: 4 * s},
		"429 never tires":                  {network: until(time.Hour, answers(429, "", ""), ok), want: 200, least: time.Hour, most: time.Hour + 2*s},
		"cache that is being filled":       {network: until(10*s, answers(429, "storage is (re)initializing", ""), ok), want: 200, least: 10 * s, most: 12 * s},
		"dead conversion webhook is final": {network: answers(429, "storage is (re)initializing: conversion webhook for a.example/v1 failed", "30"), want: 429},
		"Retry-After":                      {network: inTurn(answers(429, "", "3"), ok), want: 200, least: 3 * s, most: 4 * s},
		"Retry-After is capped":            {network: inTurn(answers(429, "", "32"), ok), want: 200, least: 5 * s, most: 6 * s},
		"Retry-After without retries":      {network: inTurn(answers(429, "", "3"), ok), once: true, want: 429, least: 3 * s, most: 4 * s},
		"no retries":                       {network: inTurn(answers(503, "", ""), ok), once: true, want: 503},
		"token expires during an outage":   {network: until(60*s, answers(503, "", ""), inTurn(answers(401, "", ""), ok)), want: 200, least: 60 * s, most: 64 * s},
		"body breaks off":                  {network: inTurn(cutOff, ok), want: 200, most: s},
		"restart":                          {network: until(90*s, refused, ok), want: 200, least: 90 * s, most: 92 * s},
		"refusals while starting":          {network: inTurn(reconnected(answers(403, "", "")), until(10*s, answers(403, "", ""), ok)), want: 200, least: 10 * s, most: 15 * s},
		"refusals after a restart":         {network: inTurn(reconnected(answers(403, "", "")), answers(403, "", "")), want: 403, least: 30 * s, most: 33 * s},
		"refusal by a ready server":        {network: inTurn(reconnected(answers(403, "", "")), ok, answers(403, "", "")), want: 403, most: s},
		"401 closes the connection":        {network: reconnected(answers(401, "", "")), want: 401, least: 2 * s, most: 4 * s},
		"401 while starting":               {network: inTurn(refused, until(10*s, answers(401, "", ""), ok)), want: 200, least: 10 * s, most: 15 * s},
		"lost request":                     {network: inTurn(after(time.Hour, ok), ok), once: true, want: 200, least: 17 * s, most: 18 * s},
		"slow answer":                      {network: after(30*s, ok), want: 200, least: 47 * s, most: 48 * s},
		"wrong address":                    {network: refused, firstTime: true, least: s, most: 3 * s},
		"silent address":                   {network: after(time.Hour, ok), firstTime: true, least: 17 * s, most: 17 * s},
		"bad certificate":                  {network: fails(&tls.CertificateVerificationError{Err: errors.New("expired")})},
		"failing plugin":                   {network: fails(errors.New("getting credentials: exit 1"))},
	}
	for name, tt := range tests {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				began := time.Now()
				status, err := send(WithOptions(t.Context(), RequestOptions{NoRetry: tt.once}), newTransport(tt.network, !tt.firstTime), http.MethodGet)
				if took := time.Since(began); status != tt.want || took < tt.least || took > tt.most {
					t.Errorf("got %d, %v after %s; want %d after %s to %s", status, err, took, tt.want, tt.least, tt.most)
				}
				if errors.As(err, new(*apierr.UnreachableError)) != tt.firstTime {
					t.Errorf("error %#v", err)
				}
			})
		})
	}
}

func TestEachAttemptAtAWriteIsWholeAndGuarded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var bodies []string
		through := newTransport(func(req *http.Request) (*http.Response, error) {
			body, _ := io.ReadAll(req.Body)
			bodies = append(bodies, string(body))
			return answers(503, "", "")(req)
		}, true)
		lost := errors.New("lock lost")
		ctx := WithOptions(t.Context(), RequestOptions{BeforeWrite: func(context.Context) error {
			if len(bodies) == 2 {
				return lost
			}
			return nil
		}})
		if _, err := send(ctx, through, http.MethodPatch); !errors.Is(err, lost) || strings.Join(bodies, " ") != "body body" {
			t.Errorf("sent %q and ended with %v", bodies, err)
		}
		if through.limiter.active != 0 {
			t.Errorf("%d slots are still taken", through.limiter.active)
		}
	})
}

func TestOnlyThrottlingLowersTheLimit(t *testing.T) {
	for body, lowers := range map[string]bool{"Too many requests, please try again later.": true, "storage is (re)initializing": false} {
		synctest.Test(t, func(t *testing.T) {
			through := newTransport(inTurn(answers(429, body, "1"), answers(200, "", "")), true)
			if _, err := send(t.Context(), through, http.MethodGet); err != nil || (through.limiter.limit < initialLimit) != lowers {
				t.Errorf("after %q: limit %v, error %v", body, through.limiter.limit, err)
			}
		})
	}
}

func TestWriteThatWaitsForASlowWebhookIsSentOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slowThenRefused := inTurn(after(30*time.Second, answers(200, "", "")), answers(409, "", ""))
		if status, err := send(t.Context(), newTransport(slowThenRefused, true), http.MethodPatch); status != 200 {
			t.Errorf("got %d, %v", status, err)
		}
	})
}

func TestConnectionsAreReusedOverHTTP1(t *testing.T) {
	const parallel = 60
	var (
		connections atomic.Int32
		arrived     [2]sync.WaitGroup
		round       atomic.Int32
	)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		all := &arrived[round.Load()]
		all.Done()
		all.Wait()
		_, _ = io.WriteString(w, "{}")
	}))
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			connections.Add(1)
		}
	}
	server.Start()
	defer server.Close()
	client, err := New(&rest.Config{Host: server.URL}, 0, nil)
	if err != nil {
		t.Fatal(err)
	}
	for i := range arrived {
		round.Store(int32(i))
		arrived[i].Add(parallel)
		var requests sync.WaitGroup
		for range parallel {
			requests.Go(func() { _, _ = client.Version(t.Context()) })
		}
		requests.Wait()
	}
	if got := connections.Load(); got != parallel {
		t.Errorf("%d connections for two rounds of %d requests", got, parallel)
	}
}

func TestGivingUp(t *testing.T) {
	slow := after(1500*time.Millisecond, answers(200, "", ""))
	for name, tt := range map[string]struct {
		method  string
		network network
		want    string
	}{
		"a read ends at once":         {http.MethodGet, slow, "out of time"},
		"a write is heard out":        {http.MethodPatch, slow, ""},
		"but not for ever":            {http.MethodPatch, after(time.Hour, slow), "out of time"},
		"the last answer is kept":     {http.MethodGet, answers(503, "", ""), "out of time while the server answered Service Unavailable"},
		"also in the midst of a try":  {http.MethodGet, inTurn(answers(503, "", ""), slow), "out of time while the server answered Service Unavailable"},
		"with its message":            {http.MethodGet, answers(429, `{"message": "why"}`, ""), "out of time while the server answered Too Many Requests: why"},
		"and so is the last breakage": {http.MethodGet, fails(io.EOF), "out of time; the last try: EOF"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, cancel := context.WithTimeoutCause(t.Context(), time.Second, errors.New("out of time"))
				defer cancel()
				got := ""
				if _, err := send(ctx, newTransport(tt.network, true), tt.method); err != nil {
					got = err.Error()
				}
				if got != tt.want {
					t.Errorf("got %q, want %q", got, tt.want)
				}
			})
		})
	}
}

func TestPluginThatNeverReturnsIsAbandoned(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		release := make(chan struct{})
		defer close(release)
		stuck := network(func(*http.Request) (*http.Response, error) { <-release; return nil, io.EOF })
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if _, err := send(ctx, newTransport(cancellable{stuck}.RoundTrip, false), http.MethodGet); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v", err)
		}
	})
}
