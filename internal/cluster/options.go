package cluster

import "context"

// RequestOptions holds the options for the requests that are made with a context.
type RequestOptions struct {
	// Unlimited exempts requests from the concurrency limit and the rate limit.
	Unlimited bool
	// NoRetry turns retries off, for a caller that has its own and wants to
	// know of every failure.
	NoRetry bool
	// OnRetry is called before each retry.
	OnRetry func()
	// BeforeWrite is called just before each attempt at a write. It may block, and if it returns an error the
	// request is not sent.
	BeforeWrite func(context.Context) error

	stream bool
}

type optionsKey struct{}

// WithOptions returns a context whose requests have the options t.
func WithOptions(ctx context.Context, t RequestOptions) context.Context {
	return context.WithValue(ctx, optionsKey{}, t)
}

func optionsOf(ctx context.Context) RequestOptions {
	t, _ := ctx.Value(optionsKey{}).(RequestOptions)
	return t
}

// streaming marks a request whose response body is not buffered, such as a watch.
func streaming(ctx context.Context) context.Context {
	t := optionsOf(ctx)
	t.stream = true
	return WithOptions(ctx, t)
}
