// Package diagnose finds the cause behind a request that the server refused.
package diagnose

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"berth.dev/berth/apply/internal/plan"
	"berth.dev/berth/apply/internal/progress"
	"berth.dev/berth/apply/internal/read"
	"berth.dev/berth/health"
	"berth.dev/berth/internal/apierr"
	"berth.dev/berth/internal/cluster"
	"berth.dev/berth/internal/gate"
	"berth.dev/berth/internal/lists"
)

const (
	// lookTimeout bounds the reads for a diagnosis.
	lookTimeout = 2 * time.Second
	// dryRunTries is how often a run that only looks asks a webhook that is down.
	dryRunTries = 4
)

// Diagnoser is safe for concurrent use.
type Diagnoser struct {
	Gate     gate.Config
	Reader   *read.Reader
	Reporter *progress.Reporter
	DryRun   bool
}

// OutwaitWebhook repeats a request for as long as it fails on a webhook that is down.
func (d Diagnoser) OutwaitWebhook(ctx context.Context, request func() error) error {
	err := request()
	for failures := 1; apierr.IsWebhookDown(err) && (!d.DryRun || failures < dryRunTries); failures++ {
		down, prefix := err, "behind "+apierr.Webhook(err)+": "
		d.Reporter.SayOnce(apierr.Webhook(err) + " does not answer; trying again until the timeout")
		if causes := d.webhookCauses(ctx, err); causes != "" {
			d.Reporter.Note(prefix + causes)
		}
		if err = cluster.Sleep(ctx, cluster.Backoff(failures)); err == nil {
			err = request()
		}
		if err != nil && ctx.Err() != nil {
			return fmt.Errorf("%w (%w)", down, context.Cause(ctx))
		}
		if !apierr.IsWebhookDown(err) {
			// An outage that is over stays out of the final report.
			d.Reporter.Retract(prefix)
		}
	}
	return err
}

func (d Diagnoser) webhookCauses(ctx context.Context, err error) string {
	ctx, cancel := context.WithTimeout(ctx, lookTimeout)
	defer cancel()
	return strings.Join(lists.Map(gate.WebhookCauses(ctx, d.Gate, err.Error()), func(cause health.Cause) string {
		return fmt.Sprintf("%s/%s in %s: %s", cause.Kind, cause.Name, cause.Namespace, cause.Message)
	}), "; ")
}

// Explain turns the failure of a step into an error for the object's author.
func (d Diagnoser) Explain(ctx context.Context, p *plan.Plan, s plan.Step, err error) error {
	if conflict := (*plan.ConflictError)(nil); errors.As(err, &conflict) {
		return s.Refuse("%w", &plan.ConflictError{Contested: conflict.Contested, Detail: d.conflictOver(ctx, s)})
	}
	if err == nil || ctx.Err() != nil && !apierr.IsWebhookDown(err) {
		return err
	}
	return p.Explain(s, err, d.Reader.Snapshot().View())
}

// conflictOver names the managers that keep taking a field of the object from each other, if any do.
func (d Diagnoser) conflictOver(ctx context.Context, s plan.Step) string {
	stream := d.Reader.Stream(s.Ref())
	if s.Live == nil || stream == nil {
		return ""
	}
	ctx, cancel := context.WithTimeout(ctx, lookTimeout)
	defer cancel()
	config := d.Gate
	config.Waits = false
	once := gate.New(ctx, config)
	once.Add(gate.Target{Ref: s.Ref(), Stream: stream, NoWait: "only its managers are of interest", KnownConflict: true})
	once.Finish(ctx, false)
	if conflict := once.Status(s.Ref()).Conflict; conflict != "" {
		return " (" + conflict + ")"
	}
	return ""
}
