package apply

import (
	"context"
	"errors"
	"fmt"

	"berth.dev/berth/health"
	"berth.dev/berth/inventory"
)

// stateOf gives the gate's answer for a job's items.
func stateOf(items []*item, err error, opts Options) health.State {
	pending := err != nil
	if err != nil && !errors.Is(err, ErrTimeout) && !errors.Is(err, context.Canceled) {
		return health.Failed
	}
	for _, it := range items {
		if fails(it, opts) {
			return health.Failed
		}
		pending = pending || it.status.Verdict.State == health.Pending
	}
	switch {
	case pending:
		return health.Pending
	case opts.DryRun:
		return health.Unverified
	}
	return health.Ready
}

func fails(it *item, opts Options) bool {
	state := it.status.Verdict.State
	return state == health.Failed || opts.Strict && state == health.Unverified
}

// outcomeOf gives what the record is to say about a run.
func outcomeOf(items []*item, err error, opts Options) (outcome inventory.Outcome, message string) {
	state := stateOf(items, err, opts)
	switch {
	case errors.Is(err, context.Canceled):
		return inventory.Interrupted, firstBlocker(items, opts)
	case err != nil && state == health.Failed:
		return inventory.Errored, err.Error()
	case state == health.Failed:
		return inventory.Failed, firstBlocker(items, opts)
	case state == health.Pending:
		return inventory.Pending, firstBlocker(items, opts)
	case !opts.Wait:
		return inventory.Unverified, ""
	}
	return inventory.Ready, ""
}

func firstBlocker(items []*item, opts Options) string {
	var blocker *item
	for _, it := range items {
		if fails(it, opts) {
			blocker = it
			break
		}
		if it.status.Verdict.State == health.Pending && (blocker == nil || blocker.action == Skipped && it.action != Skipped) {
			blocker = it
		}
	}
	if blocker == nil {
		return ""
	}
	verdict := blocker.status.Verdict
	return fmt.Sprintf("%s/%s: %s (%s)", blocker.ref.Kind, blocker.ref.Name, verdict.Message, verdict.Reason)
}

// clip keeps a message to a size that suits the record.
func clip(message string) string {
	const limit = 300
	if runes := []rune(message); len(runes) > limit {
		return string(runes[:limit]) + "…"
	}
	return message
}
