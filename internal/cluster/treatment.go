package cluster

import "context"

// Treatment says how the requests made on a context pass the transport.
type Treatment struct {
	// Unlimited requests take no slot and no share of the rate.
	Unlimited bool
	// Once turns retries off, for a caller that has its own and wants to
	// know of every failure.
	Once bool
	// OnRetry is told of each failure that is about to be sat out.
	OnRetry func()
	// Guard is asked just before each attempt at a write. It may block, and
	// its error ends the request unsent.
	Guard func(context.Context) error

	stream bool
}

type treatmentKey struct{}

// With returns a context whose requests are treated as t says.
func With(ctx context.Context, t Treatment) context.Context {
	return context.WithValue(ctx, treatmentKey{}, t)
}

func treatmentOf(ctx context.Context) Treatment {
	t, _ := ctx.Value(treatmentKey{}).(Treatment)
	return t
}

// streaming marks a request whose body is read as it comes.
func streaming(ctx context.Context) context.Context {
	t := treatmentOf(ctx)
	t.stream = true
	return With(ctx, t)
}
