package cluster

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync/atomic"
	"time"
)

const (
	// attemptTimeout is just above the server's own limit on a request.
	attemptTimeout = 65 * time.Second
	// writeLinger lets a write that was sent be answered after its caller
	// gave up, so that the record can say whether it happened.
	writeLinger = 2 * time.Second
)

var errNoAnswer = errors.New("the server did not answer in time")

// transport puts every request behind the limiter and retries those that fail
// in passing. Retrying writes is sound here: an apply or a delete may be
// repeated, and the record's writes are guarded by resourceVersion.
type transport struct {
	next      http.RoundTripper
	limiter   *limiter
	clock     *serverClock
	trace     func(string)
	contacted atomic.Bool
}

// unsent is the error of a request that never left.
type unsent struct{ error }

func (e unsent) Unwrap() error { return e.error }

func (t *transport) RoundTrip(req *http.Request) (*http.Response, error) {
	ctx := req.Context()
	treatment := treatmentOf(ctx)
	start := time.Now()
	for failures := 1; ; failures++ {
		resp, body, err := t.attempt(req, treatment)
		if failures == 1 && t.contacted.Load() {
			// Time spent queueing for a slot is no part of an outage.
			start = time.Now()
		}
		if errors.As(err, new(unsent)) {
			return nil, err
		}
		var (
			patience   time.Duration
			retryAfter string
		)
		if err != nil {
			patience = patienceForError(err, t.contacted.Load())
		} else {
			patience, retryAfter = patienceFor(resp.StatusCode, body), resp.Header.Get("Retry-After")
			// client-go would otherwise begin its own retries where these end.
			resp.Header.Del("Retry-After")
		}
		if treatment.Once || time.Since(start) >= patience {
			return resp, err
		}
		if cause := Sleep(ctx, pauseAfter(failures, retryAfter)); cause != nil {
			return nil, gaveUp(cause, resp, err)
		}
	}
}

// gaveUp keeps the last failure beside the reason for stopping.
func gaveUp(cause error, resp *http.Response, err error) error {
	switch {
	case err == nil:
		return fmt.Errorf("%w while the server answered %s", cause, resp.Status)
	case errors.Is(err, cause), errors.Is(err, context.Canceled):
		return cause
	}
	return fmt.Errorf("%w after: %w", cause, err)
}

// attempt sends the request once. Unless the response is a stream, its body is
// read here, so that a connection that breaks halfway is retried too.
func (t *transport) attempt(req *http.Request, treatment Treatment) (resp *http.Response, body []byte, err error) {
	ctx := req.Context()
	if !treatment.Unlimited {
		if err := t.limiter.acquire(ctx); err != nil {
			return nil, nil, unsent{err}
		}
		defer func() { t.limiter.release(err == nil && resp.StatusCode == http.StatusTooManyRequests) }()
	}
	if treatment.Guard != nil && req.Method != http.MethodGet {
		if err := treatment.Guard(ctx); err != nil {
			return nil, nil, unsent{err}
		}
	}
	if ctx.Err() != nil {
		return nil, nil, unsent{context.Cause(ctx)}
	}
	if !treatment.stream {
		var cancel func()
		ctx, cancel = t.attemptContext(req)
		defer cancel()
	}
	resp, err = t.send(ctx, req)
	if err == nil && (!treatment.stream || resp.StatusCode != http.StatusOK) {
		body, err = io.ReadAll(resp.Body)
		_ = resp.Body.Close()
		resp.Body = io.NopCloser(bytes.NewReader(body))
	}
	if err != nil {
		if ctx.Err() != nil {
			err = context.Cause(ctx)
		}
		return nil, nil, err
	}
	return resp, body, nil
}

func (t *transport) attemptContext(req *http.Request) (context.Context, func()) {
	parent := req.Context()
	ctx, cancel := context.WithCancelCause(context.WithoutCancel(parent))
	linger := time.Duration(0)
	if req.Method != http.MethodGet && !req.URL.Query().Has("dryRun") {
		linger = writeLinger
	}
	stop := context.AfterFunc(parent, func() {
		time.AfterFunc(linger, func() { cancel(context.Cause(parent)) })
	})
	timer := time.AfterFunc(attemptTimeout, func() { cancel(errNoAnswer) })
	return ctx, func() {
		stop()
		timer.Stop()
		cancel(nil)
	}
}

func (t *transport) send(ctx context.Context, original *http.Request) (*http.Response, error) {
	// A copy, because client-go's exec plugin writes its token into the
	// request and would not replace it on a retry.
	req := original.Clone(ctx)
	if original.GetBody != nil {
		body, err := original.GetBody()
		if err != nil {
			return nil, err
		}
		req.Body = body
	}
	sent := time.Now()
	resp, err := t.next.RoundTrip(req)
	outcome := fmt.Sprint(err)
	if err == nil {
		t.contacted.Store(true)
		t.clock.observe(resp.Header.Get("Date"), sent, time.Now())
		outcome = resp.Status
	}
	if t.trace != nil {
		t.trace(fmt.Sprintf("%s %s: %s in %s", req.Method, req.URL.RequestURI(), outcome, time.Since(sent).Round(time.Millisecond)))
	}
	return resp, err
}
