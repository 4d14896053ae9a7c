package cluster

import "context"

// Treatment holds the options for the requests that are made with a context.
type Treatment struct {
	// Unlimited exempts requests from the concurrency limit and the rate limit.
	Unlimited bool
	// Once turns retries off, for a caller that has its own and wants to
	// know of every failure.
	Once bool
	// OnRetry is called before each retry.
	OnRetry func()
	// Guard is called just before each attempt at a write. It may block, and if it returns an error the
	// request is not sent.
	Guard func(context.Context) error

	stream bool
}

type treatmentKey struct{}

// With returns a context whose requests have the options t.
func With(ctx context.Context, t Treatment) context.Context {
	return context.WithValue(ctx, treatmentKey{}, t)
}

func treatmentOf(ctx context.Context) Treatment {
	t, _ := ctx.Value(treatmentKey{}).(Treatment)
	return t
}

// streaming marks a request whose response body is not buffered, such as a watch.
func streaming(ctx context.Context) context.Context {
	t := treatmentOf(ctx)
	t.stream = true
	return With(ctx, t)
}
