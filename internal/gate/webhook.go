package gate

import (
	"context"

	"berth.dev/berth/health"
	"berth.dev/berth/internal/poller"
)

// WebhookCauses says what is wrong behind the webhook that an API error names. It waits for its
// reads, and returns nothing if ctx ends first.
func WebhookCauses(ctx context.Context, config Config, apiError string) []health.Cause {
	g := New(ctx, config)
	observer := &poller.Observer{Changed: g.signalWake}
	for {
		related := &relatedObjects{gate: g, observer: observer}
		causes := health.WebhookCauses(apiError, health.Situation{Now: config.Client.Now(), Cluster: related})
		if !related.loading {
			// The caller will ask again at its next attempt.
			related.follow()
			return causes
		}
		select {
		case <-g.wake:
		case <-ctx.Done():
			return nil
		}
	}
}
