package cluster

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// transport puts every request behind the limiter and retries those that fail
// in passing. Retrying writes is sound here: an apply or a delete may be
// repeated, and the record's writes are guarded by resourceVersion.
type transport struct {
	next      http.RoundTripper
	limiter   *limiter
	clock     *serverClock
	trace     func(string)
	startup   *startup
	contacted atomic.Bool
}

// unsent is the error of a request that never left.
type unsent struct{ error }

func (e unsent) Unwrap() error { return e.error }

func (t *transport) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := t.retry(req)
	if err == nil && isFromStranger(resp) {
		_ = resp.Body.Close()
		return nil, stranger(errors.New("a web page with status " + resp.Status))
	}
	return resp, t.blame(err)
}

// isFromStranger recognises a login page or a gateway's own 404, which must not
// pass for an answer of the API, least of all for an object's absence.
func isFromStranger(resp *http.Response) bool {
	return (resp.StatusCode < http.StatusBadRequest || resp.StatusCode == http.StatusNotFound) &&
		strings.HasPrefix(resp.Header.Get("Content-Type"), "text/html")
}

func stranger(evidence error) error {
	return &UnreachableError{Err: fmt.Errorf("what answers there is no Kubernetes API (%w)", evidence)}
}

// blame marks any failure as one to reach the server until that has answered
// once. Even if time ran out first, the address is what to look at.
func (t *transport) blame(err error) error {
	if err == nil || t.contacted.Load() || errors.Is(err, context.Canceled) {
		return err
	}
	return &UnreachableError{Err: err}
}

func (t *transport) retry(req *http.Request) (*http.Response, error) {
	ctx := req.Context()
	treatment := treatmentOf(ctx)
	var (
		spent = budgets{}
		// A write may wait for admission webhooks, which may take 30 s each.
		hurried  = req.Method == http.MethodGet
		lastErr  error
		lastResp *http.Response
	)
	for failures := 1; ; failures++ {
		began := time.Now()
		resp, body, err := t.attempt(req, treatment, hurried)
		switch {
		case err != nil && ctx.Err() != nil && failures > 1:
			return nil, gaveUp(context.Cause(ctx), lastResp, lastErr)
		case err != nil && ctx.Err() != nil, errors.As(err, new(unsent)):
			return nil, err
		}
		patience, retryAfter := t.weigh(resp, body, err)
		again := !treatment.Once && spent.allow(patience, time.Now())
		switch {
		case hurried && errors.Is(err, errNoAnswer) && t.contacted.Load():
			// It may be lost or only slow, so the next try gets all the time there is.
			again, hurried = true, false
		case err == nil && t.startup.mayExplain(req, resp, began) && spent.allow(startupTime, time.Now()):
			t.startup.check(ctx, t.next)
			again = true
		}
		pause := pauseAfter(failures, retryAfter)
		if !again {
			if patience > 0 && retryAfter != "" {
				// A caller with retries of its own does not see the header.
				_ = Sleep(ctx, pause)
			}
			return resp, err
		}
		if treatment.OnRetry != nil {
			treatment.OnRetry()
		}
		if cause := Sleep(ctx, pause); cause != nil {
			return nil, gaveUp(cause, resp, err)
		}
		lastResp, lastErr = resp, err
	}
}

// weigh says for how long an attempt's outcome is worth retrying.
func (t *transport) weigh(resp *http.Response, body []byte, err error) (patience time.Duration, retryAfter string) {
	if err != nil {
		// A request learns that its connection broke before the connection is closed.
		t.startup.noteClosed()
		if failure, ok := errors.AsType[*net.OpError](err); ok && failure.Op == "dial" && t.contacted.Load() {
			t.startup.suspect(true)
		}
		return patienceForError(err, t.contacted.Load()), ""
	}
	retryAfter = resp.Header.Get("Retry-After")
	// client-go would otherwise begin its own retries where these end.
	resp.Header.Del("Retry-After")
	return patienceFor(resp.StatusCode, body), retryAfter
}

// gaveUp keeps the last failure beside the reason for stopping.
func gaveUp(cause error, resp *http.Response, err error) error {
	switch {
	case err == nil:
		var status metav1.Status
		if json.NewDecoder(resp.Body).Decode(&status) == nil && status.Message != "" {
			return fmt.Errorf("%w while the server answered %s: %s", cause, resp.Status, status.Message)
		}
		return fmt.Errorf("%w while the server answered %s", cause, resp.Status)
	case errors.Is(err, cause), errors.Is(err, context.Canceled):
		return cause
	}
	return fmt.Errorf("%w; the last try: %w", cause, err)
}

// attempt sends the request once. Unless the response is a stream, its body is
// read here, so that a connection that breaks halfway is retried too.
func (t *transport) attempt(req *http.Request, treatment Treatment, hurried bool) (resp *http.Response, body []byte, err error) {
	ctx := req.Context()
	if !treatment.Unlimited {
		slot, cause := t.limiter.acquire(ctx)
		if cause != nil {
			return nil, nil, unsent{cause}
		}
		defer func() { t.limiter.release(slot, err == nil && isThrottled(resp.StatusCode, body)) }()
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
		ctx, cancel = attemptContext(req, hurried)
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

func (t *transport) send(ctx context.Context, original *http.Request) (*http.Response, error) {
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(conn httptrace.GotConnInfo) {
		if !conn.Reused && t.contacted.Load() {
			t.startup.noteOpened()
		}
	}})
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
