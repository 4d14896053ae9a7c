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
	// hurriedTimeout is the wait for the answer to a read to begin, until that
	// has run out once. Priority and fairness queues a request for at most 15 s.
	hurriedTimeout = 17 * time.Second
	// writeLinger lets a write that was sent be answered after its caller
	// gave up, so that the record can say whether it happened.
	writeLinger = 2 * time.Second
)

var errNoAnswer = errors.New("the server did not answer in time")

// attemptContext bounds one attempt at a request. The clock starts when it has
// its credentials, since a plugin may be waiting for a person to log in.
func attemptContext(req *http.Request, hurried bool) (context.Context, func()) {
	parent := req.Context()
	ctx, cancel := context.WithCancelCause(context.WithoutCancel(parent))
	linger := time.Duration(0)
	if req.Method != http.MethodGet && !req.URL.Query().Has("dryRun") {
		linger = writeLinger
	}
	stop := context.AfterFunc(parent, func() {
		time.AfterFunc(linger, func() { cancel(context.Cause(parent)) })
	})
	timer := time.AfterFunc(forever, func() { cancel(errNoAnswer) })
	trace := &httptrace.ClientTrace{
		GetConn:              func(string) { timer.Reset(attemptTimeout) },
		GotFirstResponseByte: func() { timer.Reset(attemptTimeout) },
	}
	if hurried {
		trace.WroteRequest = func(httptrace.WroteRequestInfo) { timer.Reset(hurriedTimeout) }
	}
	return httptrace.WithClientTrace(ctx, trace), func() {
		stop()
		timer.Stop()
		cancel(nil)
	}
}
