package gate

import (
	"context"

	"berth.dev/berth/health"
	"berth.dev/berth/internal/poller"
)

// WebhookCauses says what is wrong behind a webhook that the API server
// complains of. It waits for its reads, and gives nothing if ctx ends first.
func WebhookCauses(ctx context.Context, config Config, complaint string) []health.Cause {
	g := New(ctx, config)
	observer := &poller.Observer{Changed: g.rouse}
	for {
		around := &surroundings{gate: g, observer: observer}
		causes := health.WebhookCauses(complaint, health.Situation{Now: config.Client.Now(), Cluster: around})
		if !around.loading {
			// The caller will ask again at its next attempt.
			around.follow()
			return causes
		}
		select {
		case <-g.wake:
		case <-ctx.Done():
			return nil
		}
	}
}
