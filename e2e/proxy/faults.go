package proxy

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Status answers with an error as the API server words it, and with a
// Retry-After header unless retryAfterSeconds is zero.
func Status(code, retryAfterSeconds int) Fault {
	return func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
		if retryAfterSeconds > 0 {
			w.Header().Set("Retry-After", strconv.Itoa(retryAfterSeconds))
		}
		err := apierrors.NewGenericServerResponse(code, r.Method, schema.GroupResource{}, "", "injected fault", retryAfterSeconds, false)
		beginJSON(w, code)
		_ = json.NewEncoder(w).Encode(statusOf(err))
	}
}

// Reset aborts this one request before the server sees it.
func Reset(http.ResponseWriter, *http.Request, http.Handler) { panic(http.ErrAbortHandler) }

// ResetConnection resets the TCP connection, and so every request on it.
func ResetConnection(_ http.ResponseWriter, r *http.Request, _ http.Handler) {
	conn := connOf(r).Conn.(*net.TCPConn)
	_ = conn.SetLinger(0)
	_ = conn.Close()
	panic(http.ErrAbortHandler)
}

// LoseReply lets the server carry the request out, and then aborts it. A watch
// has no end to wait for, and is aborted at once.
func LoseReply(_ http.ResponseWriter, r *http.Request, server http.Handler) {
	if body, err := io.ReadAll(r.Body); err == nil && !(Request{Request: r}).IsWatch() {
		// The write must go through even if the client is killed meanwhile.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), time.Minute)
		defer cancel()
		r = r.WithContext(ctx)
		r.Body = io.NopCloser(bytes.NewReader(body))
		server.ServeHTTP(httptest.NewRecorder(), r)
	}
	panic(http.ErrAbortHandler)
}

// Hang never answers.
func Hang(_ http.ResponseWriter, r *http.Request, _ http.Handler) {
	<-r.Context().Done()
	panic(http.ErrAbortHandler)
}

// CloseWatch accepts a watch and ends it cleanly, with no event.
func CloseWatch(w http.ResponseWriter, _ *http.Request, _ http.Handler) { beginJSON(w, http.StatusOK) }

// StallWatch accepts a watch and keeps it open, with no event.
func StallWatch(w http.ResponseWriter, r *http.Request, _ http.Handler) {
	beginJSON(w, http.StatusOK)
	_ = http.NewResponseController(w).Flush()
	<-r.Context().Done()
}

// ExpireWatch accepts a watch and says, as its first event, that the resource
// version is too old. That is how the API server sends its 410.
func ExpireWatch(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
	beginJSON(w, http.StatusOK)
	_ = json.NewEncoder(w).Encode(struct {
		Type   string        `json:"type"`
		Object metav1.Status `json:"object"`
	}{"ERROR", statusOf(apierrors.NewResourceExpired("too old resource version"))})
}

func beginJSON(w http.ResponseWriter, code int) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
}

func statusOf(err *apierrors.StatusError) metav1.Status {
	status := err.Status()
	status.APIVersion, status.Kind = "v1", "Status"
	return status
}

// CutAt passes the requests before the nth, gives the nth to fault (Reset or
// LoseReply), and lets none through after it. The channel closes when the nth
// has been dealt with, which is the moment to kill the client.
func CutAt(n int, fault Fault) (Hook, <-chan struct{}) {
	cut := make(chan struct{})
	return func(r Request) Fault {
		switch {
		case r.N < n:
			return nil
		case r.N > n:
			return Hang
		}
		return func(w http.ResponseWriter, r *http.Request, server http.Handler) {
			defer close(cut)
			fault(w, r, server)
		}
	}, cut
}

// Randomly gives a share of all requests, from 0 to 1, one of the faults. The
// same seed makes the same series of choices.
func Randomly(seed uint64, share float64, faults ...Fault) Hook {
	random := rand.New(rand.NewPCG(seed, 0))
	return func(Request) Fault {
		if random.Float64() >= share {
			return nil
		}
		return faults[random.IntN(len(faults))]
	}
}

// Watches gives the fault to every watch, and passes the rest.
func Watches(fault Fault) Hook {
	return func(r Request) Fault {
		if r.IsWatch() {
			return fault
		}
		return nil
	}
}
