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
	// maxRetryAfter caps the server's wish, which under load grows to 32 s.
	maxRetryAfter = 5 * time.Second

	forever = time.Duration(1<<63 - 1)
	// outagePatience outlasts the restart of an API server.
	outagePatience = 2 * time.Minute
	// internalPatience is shorter, as a 500 may well be the server's last word.
	internalPatience = 20 * time.Second
	// tokenPatience lets an exec plugin or a token file come up with a new token.
	tokenPatience = 2 * time.Second
	// contactPatience applies until the server has answered once: an address
	// that never worked is more likely wrong than restarting.
	contactPatience = time.Second
	// A connection that breaks shows that something is listening.
	brokenContactPatience = 8 * time.Second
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

// patienceFor says for how long a response is worth retrying.
func patienceFor(status int, body []byte) time.Duration {
	switch status {
	case http.StatusTooManyRequests:
		switch {
		case isThrottled(status, body):
			return forever
		case !bytes.Contains(body, []byte(conversionFailed)):
			return outagePatience
		}
	case http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return outagePatience
	case http.StatusUnauthorized:
		return tokenPatience
	case http.StatusInternalServerError:
		if !isVerdict(body) {
			return internalPatience
		}
	}
	return 0
}

// isVerdict recognises the 500s that speak of the request and not of the
// server's health. Kubernetes gives them no reason of their own.
func isVerdict(body []byte) bool {
	return slices.ContainsFunc([]string{
		"failed to create typed", "failed to convert new object", "failed calling webhook",
		conversionFailed, "request is too large", "larger than max", "denied the request",
	}, func(phrase string) bool { return bytes.Contains(body, []byte(phrase)) })
}

// patienceForError says for how long a request that got no response is worth retrying.
func patienceForError(err error, contacted bool) time.Duration {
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
		return outagePatience
	case errors.Is(err, errNoAnswer), errors.As(err, &timeout) && timeout.Timeout():
		// The attempt itself has taken all the time that a first contact gets.
		return 0
	case isNetwork && network.Op == "dial":
		return contactPatience
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, syscall.ECONNRESET),
		strings.Contains(err.Error(), "stream error"):
		return brokenContactPatience
	}
	return contactPatience
}

// IsPluginFailure reports whether an exec plugin gave no credentials, which
// client-go flattens into text.
func IsPluginFailure(err error) bool {
	return err != nil && strings.Contains(err.Error(), "getting credentials: ")
}

// budgets holds when a request first met each sort of failure, told apart by
// its patience. A long outage thus leaves an expired token its own two seconds.
type budgets map[time.Duration]time.Time

func (b budgets) allow(budget time.Duration, now time.Time) bool {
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
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
