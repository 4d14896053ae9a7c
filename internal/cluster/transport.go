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

	"berth.dev/berth/internal/apierr"
)

// transport sends every request through the limiter and retries transient failures. Writes are safe to
// retry: applies and deletes are idempotent, and the inventory's are guarded by resourceVersion.
type transport struct {
	next      http.RoundTripper
	limiter   *limiter
	clock     *serverClock
	trace     func(string)
	restarts  *restartDetector
	contacted atomic.Bool
}

// unsentError is the error of a request that was never sent.
type unsentError struct{ error }

func (e unsentError) Unwrap() error { return e.error }

func (t *transport) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := t.retry(req)
	if err == nil && isHTMLPage(resp) {
		_ = resp.Body.Close()
		return nil, notKubernetesError(errors.New("a web page with status " + resp.Status))
	}
	return resp, t.markUnreachable(err)
}

// isHTMLPage recognises a login page or a proxy's own 404, which must not be taken for a response of
// the API, and above all not for proof that an object does not exist.
func isHTMLPage(resp *http.Response) bool {
	return (resp.StatusCode < http.StatusBadRequest || resp.StatusCode == http.StatusNotFound) &&
		strings.HasPrefix(resp.Header.Get("Content-Type"), "text/html")
}

func notKubernetesError(evidence error) error {
	return &apierr.UnreachableError{Err: fmt.Errorf("there is no Kubernetes API at that address (%w)", evidence)}
}

// markUnreachable wraps any error, even a timeout, in an UnreachableError until the server has
// responded once, since the address is then the likely cause.
func (t *transport) markUnreachable(err error) error {
	if err == nil || t.contacted.Load() || errors.Is(err, context.Canceled) {
		return err
	}
	return &apierr.UnreachableError{Err: err}
}

func (t *transport) retry(req *http.Request) (*http.Response, error) {
	ctx := req.Context()
	treatment := optionsOf(ctx)
	var (
		spent = retryBudgets{}
		// A write may wait for admission webhooks, which may take 30 s each.
		shortTimeout = req.Method == http.MethodGet
		lastErr      error
		lastResp     *http.Response
	)
	for failures := 1; ; failures++ {
		began := time.Now()
		resp, body, err := t.attempt(req, treatment, shortTimeout)
		switch {
		case err != nil && ctx.Err() != nil && failures > 1:
			return nil, withLastFailure(context.Cause(ctx), lastResp, lastErr)
		case err != nil && ctx.Err() != nil, errors.As(err, new(unsentError)):
			return nil, err
		}
		budget, retryAfter := t.classify(resp, body, err)
		again := !treatment.NoRetry && spent.allow(budget, time.Now())
		switch {
		case shortTimeout && errors.Is(err, errAttemptTimeout) && t.contacted.Load():
			// The request may be lost or just slow, so the next attempt gets the full timeout.
			again, shortTimeout = true, false
		case err == nil && t.restarts.mayBeStarting(req, resp, began) && spent.allow(restartWindow, time.Now()):
			t.restarts.check(ctx, t.next)
			again = true
		}
		pause := pauseAfter(failures, retryAfter)
		if !again {
			if budget > 0 && retryAfter != "" {
				// A caller that retries by itself cannot see Retry-After, so it is honoured here.
				_ = Sleep(ctx, pause)
			}
			return resp, err
		}
		if treatment.OnRetry != nil {
			treatment.OnRetry()
		}
		if cause := Sleep(ctx, pause); cause != nil {
			return nil, withLastFailure(cause, resp, err)
		}
		lastResp, lastErr = resp, err
	}
}

// classify returns the retry budget for an attempt's outcome, and its Retry-After header.
func (t *transport) classify(resp *http.Response, body []byte, err error) (budget time.Duration, retryAfter string) {
	if err != nil {
		// A request learns that its connection broke before the connection is closed.
		t.restarts.noteClosed()
		if failure, ok := errors.AsType[*net.OpError](err); ok && failure.Op == "dial" && t.contacted.Load() {
			t.restarts.suspectRestart(true)
		}
		return retryBudgetForError(err, t.contacted.Load()), ""
	}
	retryAfter = resp.Header.Get("Retry-After")
	// client-go would otherwise begin its own retries where these end.
	resp.Header.Del("Retry-After")
	return retryBudget(resp.StatusCode, body), retryAfter
}

// withLastFailure adds the last attempt's failure to the reason why the context ended.
func withLastFailure(cause error, resp *http.Response, err error) error {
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
func (t *transport) attempt(req *http.Request, treatment RequestOptions, shortTimeout bool) (resp *http.Response, body []byte, err error) {
	ctx := req.Context()
	if !treatment.Unlimited {
		held, cause := t.limiter.acquire(ctx)
		if cause != nil {
			return nil, nil, unsentError{cause}
		}
		defer func() { t.limiter.release(held, err == nil && isThrottled(resp.StatusCode, body)) }()
	}
	if treatment.BeforeWrite != nil && req.Method != http.MethodGet {
		if err := treatment.BeforeWrite(ctx); err != nil {
			return nil, nil, unsentError{err}
		}
	}
	if ctx.Err() != nil {
		return nil, nil, unsentError{context.Cause(ctx)}
	}
	if !treatment.stream {
		var cancel func()
		ctx, cancel = attemptContext(req, shortTimeout)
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
			t.restarts.noteOpened()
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
