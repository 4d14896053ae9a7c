package cluster

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptrace"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

const (
	firstBackoff = 50 * time.Millisecond
	maxBackoff   = 2 * time.Second
	// maxRetryAfter caps the Retry-After header, which under load grows to 32 s.
	maxRetryAfter = 5 * time.Second

	forever = time.Duration(1<<63 - 1)
	// outageBudget outlasts the restart of an API server.
	outageBudget = 2 * time.Minute
	// internalErrorBudget is shorter, since a 500 is often permanent.
	internalErrorBudget = 20 * time.Second
	// unauthorizedBudget lets an exec plugin or a token file come up with a new token.
	unauthorizedBudget = 2 * time.Second
	// firstContactBudget applies until the server has answered once: an address
	// that never worked is more likely wrong than restarting.
	firstContactBudget = time.Second
	// A connection that breaks shows that something is listening.
	firstContactResetBudget = 8 * time.Second
)

// Kubernetes gives these failures no reason of their own.
const (
	// cacheNotReady comes with a 429 while the watch cache of one kind is being
	// filled, followed by the cause if that has failed: https://kep.k8s.io/4568.
	cacheNotReady    = "storage is (re)initializing"
	conversionFailed = "conversion webhook for"
)

// isThrottled reports whether a response asks for fewer requests.
func isThrottled(status int, body []byte) bool {
	return status == http.StatusTooManyRequests && !bytes.Contains(body, []byte(cacheNotReady))
}

// IsStorageUnavailable reports whether the server cannot serve the stored objects
// of one kind, usually because its conversion webhook is down. Other kinds work,
// and a get may work where a list does not.
func IsStorageUnavailable(err error) bool {
	return apierrors.IsTooManyRequests(err) && strings.Contains(err.Error(), cacheNotReady) ||
		apierrors.IsInternalError(err) && strings.Contains(err.Error(), conversionFailed)
}

// retryBudget says for how long a response is worth retrying.
func retryBudget(status int, body []byte) time.Duration {
	switch status {
	case http.StatusTooManyRequests:
		switch {
		case isThrottled(status, body):
			return forever
		case !bytes.Contains(body, []byte(conversionFailed)):
			return outageBudget
		}
	case http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return outageBudget
	case http.StatusUnauthorized:
		return unauthorizedBudget
	case http.StatusInternalServerError:
		if !isPermanent(body) {
			return internalErrorBudget
		}
	}
	return 0
}

// isPermanent recognises the 500s that are caused by the request, so that a retry cannot help.
// Kubernetes gives them no reason of their own.
func isPermanent(body []byte) bool {
	return slices.ContainsFunc([]string{
		"failed to create typed", "failed to convert new object", "failed calling webhook",
		conversionFailed, "request is too large", "larger than max", "denied the request",
	}, func(phrase string) bool { return bytes.Contains(body, []byte(phrase)) })
}

// retryBudgetForError says for how long a request that got no response is worth retrying.
func retryBudgetForError(err error, contacted bool) time.Duration {
	var (
		certificate *tls.CertificateVerificationError
		network     *net.OpError
		timeout     net.Error
	)
	isNetwork := errors.As(err, &network)
	switch {
	case errors.As(err, &certificate), isNetwork && network.Op == "remote error":
		return 0
	case IsPluginFailure(err):
		return 0
	case contacted:
		return outageBudget
	case errors.Is(err, errAttemptTimeout), errors.As(err, &timeout) && timeout.Timeout():
		// The attempt has already used up the budget of a first contact.
		return 0
	case isNetwork && network.Op == "dial":
		return firstContactBudget
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, syscall.ECONNRESET),
		strings.Contains(err.Error(), "stream error"):
		return firstContactResetBudget
	}
	return firstContactBudget
}

// IsPluginFailure reports whether an exec plugin gave no credentials, which
// client-go flattens into text.
func IsPluginFailure(err error) bool {
	return err != nil && strings.Contains(err.Error(), "getting credentials: ")
}

// retryBudgets maps each budget to the time when a request first drew on it. Each kind of failure has
// its own, so a token that expires during a long outage still gets its two seconds.
type retryBudgets map[time.Duration]time.Time

func (b retryBudgets) allow(budget time.Duration, now time.Time) bool {
	if _, seen := b[budget]; !seen {
		b[budget] = now
	}
	return now.Sub(b[budget]) < budget
}

// Backoff returns the pause before the next try, after so many failures in a row.
func Backoff(failures int) time.Duration {
	pause := min(maxBackoff, firstBackoff<<min(failures-1, 10))
	return pause/2 + rand.N(pause/2) //nolint:gosec // jitter needs no secrecy
}

// pauseAfter is Backoff, but no shorter than a Retry-After header asks.
func pauseAfter(failures int, retryAfter string) time.Duration {
	seconds, err := strconv.Atoi(retryAfter)
	if err != nil || seconds <= 0 {
		return Backoff(failures)
	}
	return time.Duration(min(seconds, int(maxRetryAfter.Seconds())))*time.Second + Backoff(min(failures, 4))
}

// Sleep waits for d, or until ctx ends and then returns its cause.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

const (
	// attemptTimeout is just above the server's own limit on a request.
	attemptTimeout = 65 * time.Second
	// firstReadTimeout bounds the wait for the response headers of a read, until it has expired once. API
	// Priority and Fairness queues a request for at most 15 s.
	firstReadTimeout = 17 * time.Second
	// writeGracePeriod is how long a write that was sent may still be answered after it was cancelled, so
	// that the inventory can say whether it happened.
	writeGracePeriod = 2 * time.Second
)

var errAttemptTimeout = errors.New("the server did not answer in time")

// attemptContext bounds one attempt at a request. The clock starts when it has
// its credentials, since a plugin may be waiting for a person to log in.
func attemptContext(req *http.Request, shortTimeout bool) (context.Context, func()) {
	parent := req.Context()
	ctx, cancel := context.WithCancelCause(context.WithoutCancel(parent))
	grace := time.Duration(0)
	if req.Method != http.MethodGet && !req.URL.Query().Has("dryRun") {
		grace = writeGracePeriod
	}
	stop := context.AfterFunc(parent, func() {
		time.AfterFunc(grace, func() { cancel(context.Cause(parent)) })
	})
	timer := time.AfterFunc(forever, func() { cancel(errAttemptTimeout) })
	trace := &httptrace.ClientTrace{
		GetConn:              func(string) { timer.Reset(attemptTimeout) },
		GotFirstResponseByte: func() { timer.Reset(attemptTimeout) },
	}
	if shortTimeout {
		trace.WroteRequest = func(httptrace.WroteRequestInfo) { timer.Reset(firstReadTimeout) }
	}
	return httptrace.WithClientTrace(ctx, trace), func() {
		stop()
		timer.Stop()
		cancel(nil)
	}
}
