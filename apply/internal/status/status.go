// Package status judges a deployed instance as it is in the cluster. It never writes.
package status

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"berth.dev/berth/apply/internal/annotations"
	"berth.dev/berth/apply/internal/kinds"
	"berth.dev/berth/apply/internal/outcome"
	"berth.dev/berth/apply/internal/ownership"
	"berth.dev/berth/apply/internal/read"
	"berth.dev/berth/apply/internal/restart"
	"berth.dev/berth/apply/internal/snapshot"
	"berth.dev/berth/apply/internal/wait"
	"berth.dev/berth/apply/result"
	"berth.dev/berth/health"
	"berth.dev/berth/internal/fieldset"
	"berth.dev/berth/internal/lists"
	"berth.dev/berth/inventory"
	"berth.dev/berth/object"
)

// Checker is what a check of one instance works with.
type Checker struct {
	Reader *read.Reader
	Wait   wait.Config
	Record *inventory.Record
	// ShareSecrets runs while the objects are read, whose status may quote a Secret.
	ShareSecrets func()
}

// Check returns a row for each of the instance's objects. The gate's config says
// whether to wait, and with Logs whether to add drift and other costly detail.
func (c Checker) Check(ctx context.Context) ([]*outcome.Row, error) {
	var sharing sync.WaitGroup
	sharing.Go(c.ShareSecrets)
	rows, err := read.For(ctx, c.Reader, func(v *snapshot.View) ([]*outcome.Row, error) { return members(c.Record, c.Wait.Gate.Logs, v) })
	if sharing.Wait(); err != nil {
		return nil, err
	}
	current := lists.Filter(rows, func(row *outcome.Row) bool { return !row.Entry.Stale })
	watch := wait.New(ctx, c.Wait)
	defer watch.Close()
	for _, row := range current {
		if row.Verdict.State == "" {
			watch.Add(row, wait.Target(row, c.Reader.Stream(row.Ref)))
		}
	}
	if c.Wait.Gate.Waits {
		c.Wait.Reporter.Phase(result.Waiting, len(current))
		watch.Await(ctx)
		watch.Finish(ctx)
	} else {
		watch.Check(ctx, false)
	}
	for _, row := range lists.Filter(current, func(row *outcome.Row) bool { return row.Entry.Desired == "" }) {
		// What is running there may be sound, but it is not this revision.
		if revision := c.Record.Latest().Number; row.Verdict.State.Passes() {
			row.SetVerdict(health.Pending, "NotApplied", fmt.Sprintf("revision %d is not known to have been applied to it", revision))
		} else if row.Verdict.State == health.Failed && c.Reader.Snapshot().Object(row.Ref).Live == nil {
			row.Verdict.Message = fmt.Sprintf("revision %d stopped before creating it; apply again", revision)
		}
	}
	for _, row := range current {
		if old := row.Entry.OldConfig; old != nil && old.Reason == "" && row.Verdict.State.Passes() && row.Live != nil && restart.TemplateHash(row.Live) == old.Template {
			row.SetVerdict(health.Pending, "OldConfiguration", "a run stopped before it restarted these pods for a change of their configuration; apply again")
		}
	}
	return rows, watch.Err(ctx)
}

// members returns the rows of an inventory, with a verdict where the gate has nothing to look at.
func members(record *inventory.Record, detailed bool, v *snapshot.View) ([]*outcome.Row, error) {
	var rows []*outcome.Row
	for _, entry := range record.Contents.Entries {
		if entry.Done || entry.Hook && entry.Completed {
			continue
		}
		resource, served := v.APIs.Any(entry.GroupKind(), entry.Version)
		if !served {
			resource.GroupVersionKind = entry.GroupKind().WithVersion(entry.Version)
		}
		row := &outcome.Row{Ref: entry.Ref, APIVersion: resource.APIVersion(), Entry: entry}
		if entry.Stale {
			row.Action, row.Note = result.Kept, "it has left the input and is not pruned"
			rows = append(rows, row)
			continue
		}
		known := v.Listed(entry.Ref, entry.Version)
		if detailed {
			row.Drift = drift(entry, known, v)
		}
		switch {
		case known.Presence == snapshot.Unreadable:
			return nil, known.Err
		case entry.Hook && known.Live == nil && record.Latest().Outcome.Passed():
			// A hook that was not waited for may have been cleaned up since.
			continue
		case !served && v.APIs.Unavailable(entry.Group):
			row.SetVerdict(health.Pending, "NotRead", v.APIs.NotServed(resource.GroupVersionKind).Error())
		case entry.Desired == "" && known.Live == nil && record.Lock != nil:
			row.SetVerdict(health.Pending, "NotApplied", "a run that holds the instance has yet to apply it")
		case !served:
			row.SetVerdict(health.Failed, "NotFound", v.APIs.NotServed(resource.GroupVersionKind).Error())
		}
		rows = append(rows, row)
	}
	return rows, nil
}

func drift(entry inventory.Entry, known snapshot.Object, v *snapshot.View) *result.Drift {
	if known.Presence == snapshot.Unlisted && !entry.Completed {
		// It may have lost the instance's labels.
		v.Proven(entry.Ref, entry.Version)
	}
	if known.Live == nil || entry.Desired == "" || entry.Fields == "" || entry.Describes(known.Live) {
		return nil
	}
	if v.Whole(entry.Ref, entry.Version); v.Pending() || fieldset.Hash(known.Live, ownership.FieldManager, annotations.Of(known.Live).Ignored) == entry.Fields {
		return nil
	}
	return &result.Drift{By: fieldset.ChangedBy(known.Live, ownership.FieldManager)}
}

// Follow reports the verdicts of checked rows as they change, until ctx ends.
func (c Checker) Follow(ctx context.Context, rows []*outcome.Row) {
	c.Wait.Gate.Waits, c.Wait.Gate.Recovers = true, true
	watch := wait.New(ctx, c.Wait)
	defer watch.Close()
	for _, row := range rows {
		if stream := c.Reader.Stream(row.Ref); stream == nil || row.Entry.Stale {
			c.Wait.Reporter.Object(row)
		} else {
			watch.Add(row, wait.Target(row, stream))
		}
	}
	for watch.FollowAll(); ctx.Err() == nil; {
		watch.Update(func(row *outcome.Row, before health.Verdict) {
			// A new gate grants a new grace period, which a known failure has had.
			if before.State == health.Failed && row.Verdict.State == health.Pending && before.Reason == row.Verdict.Reason {
				row.Verdict.State = health.Failed
			}
			if row.Entry.Desired == "" && (row.Live == nil || row.Verdict.State.Passes()) {
				row.SetVerdict(health.Pending, "NotApplied", "no run has recorded that it is applied")
			}
		})
		select {
		case <-watch.Wake():
		case <-ctx.Done():
		}
	}
}

// Deployed returns the revisions that the live objects may come from, if those may hold secrets.
func Deployed(record *inventory.Record) []inventory.Revision {
	latest := record.Latest()
	if !record.Exists() || latest.Source.Kind == object.Manifests &&
		!slices.ContainsFunc(record.Contents.Entries, func(entry inventory.Entry) bool { return entry.GroupKind() == kinds.Secret }) {
		return nil
	}
	if passed := record.LastPassed(latest.Number); passed != nil && !latest.Outcome.Passed() {
		return []inventory.Revision{*latest, *passed}
	}
	return []inventory.Revision{*latest}
}
