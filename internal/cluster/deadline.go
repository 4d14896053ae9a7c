package cluster

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptrace"
	"time"
)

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
