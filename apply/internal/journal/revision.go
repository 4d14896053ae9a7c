package journal

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"berth.dev/berth/apply/internal/plan"
	"berth.dev/berth/internal/apierr"
	"berth.dev/berth/internal/cluster"
	"berth.dev/berth/internal/lists"
	"berth.dev/berth/inventory"
	"berth.dev/berth/object"
)

// Revision is a run that holds the lock.
type Revision struct {
	// Plan is as of the start of the revision.
	Plan   *plan.Plan
	Number int

	stored chan error
}

// Begin locks the instance and stores the run's intent: the inventory now lists the
// old objects and the new, and vouches for none that is about to be written.
func (j *Journal) Begin(ctx context.Context, p *plan.Plan, packed inventory.Packed) (context.Context, *Revision, error) {
	record, unstored := p.Record.Clone(), []inventory.Packed{packed}
	if latest := record.Latest(); latest != nil {
		latest.Completed = slices.Concat(latest.Completed, p.CompletedUnwatched())
	}
	if p.NeedsBaseline() {
		baseline, err := j.appendBaseline(ctx, p, record)
		if err != nil {
			return nil, nil, err
		}
		unstored = []inventory.Packed{baseline, packed}
	}
	record.Append(inventory.Revision{
		Outcome: inventory.Applying, Source: p.Desired.Instance.Source, Actor: j.Actor, Started: now(),
		RollbackTo: p.RollbackTo, RanHooks: p.RollbackTo != 0 && p.RunsHooks(), Digest: p.Desired.Digest, Manifests: packed.Blob,
	})
	freed := record.Free(p.SecretsLacking(packed.Blob.Parts)) > 0
	r := &Revision{Plan: p.Begun(record.Latest().Number), Number: record.Latest().Number, stored: make(chan error, 1)}
	record.Bundle, record.Contents = p.Desired.Instance.Bundle, r.Plan.Contents(r.Plan.Rows(), plan.Progress{})
	held, err := j.Lock(ctx, record)
	if err != nil {
		return nil, nil, err
	}
	if len(unstored) == 1 && !p.Quota.MayLimit && len(p.Desired.Instance.ChartState) == 0 {
		go func() { r.stored <- j.store(held, packed) }()
		return held, r, nil
	}
	// Nothing is written unless there is a way back, room to record it, and a record of the passwords that a chart drew.
	for _, packed := range unstored {
		if err := j.storeWithinQuota(held, packed, freed); err != nil {
			return nil, nil, errors.Join(err, detached(ctx, "unlocking", func(ctx context.Context) error { return j.lease.Retract(ctx, record, p.Record) }))
		}
	}
	close(r.stored)
	return held, r, nil
}

func (j *Journal) appendBaseline(ctx context.Context, p *plan.Plan, record *inventory.Record) (packed inventory.Packed, err error) {
	var own object.Instance
	if good := record.LastGood(nil); good != nil && !good.Baseline {
		if own, err = j.Store.Instance(ctx, record, *good); err != nil {
			return packed, err
		}
	}
	baseline := p.Baseline(own)
	packed, err = inventory.Pack(baseline)
	record.Append(inventory.Revision{
		Outcome: inventory.Unverified, Baseline: true, Message: "what ran before the takeover", Source: baseline.Source,
		Actor: j.Actor, Started: now(), Finished: now(), Digest: packed.Blob.ID, Manifests: packed.Blob,
	})
	return packed, err
}

func (j *Journal) store(ctx context.Context, packed inventory.Packed) error {
	return detached(ctx, "storing the manifests of the revision", func(ctx context.Context) error { return j.lease.StoreManifests(ctx, packed) })
}

// storeWithinQuota has old revisions make room if a quota is full.
func (j *Journal) storeWithinQuota(ctx context.Context, packed inventory.Packed, freed bool) error {
	// A quota learns of a deletion a moment later.
	const recountTime = 5 * time.Second
	for since := time.Now(); ; {
		err := j.store(ctx, packed)
		if !apierr.IsQuotaExceeded(err) {
			return err
		}
		if !freed || time.Since(since) > recountTime {
			if freed, _ = j.lease.DropRevision(ctx, j.Record); !freed {
				return fmt.Errorf("%w; raise the quota on Secrets", err)
			}
			since = time.Now()
		}
		if cluster.Sleep(ctx, cluster.Backoff(1)) != nil {
			return err
		}
	}
}

// Stored waits until the revision's manifests are stored.
func (r *Revision) Stored() error { return <-r.stored }

// Ending is how a run ended.
type Ending struct {
	Outcome inventory.Outcome
	// Message has passed the redactor, since history shows it without one.
	Message  string
	Rows     plan.Rows
	Progress plan.Progress
}

// Finish records how the revision ended, and unlocks.
func (j *Journal) Finish(ctx context.Context, r *Revision, ending Ending) error {
	j.note(r.Plan, ending)
	return j.Unlock(ctx)
}

func (j *Journal) note(p *plan.Plan, ending Ending) {
	const limit = 300
	if runes := []rune(ending.Message); len(runes) > limit {
		ending.Message = string(runes[:limit]) + "…"
	}
	ending.Progress.Passed = ending.Outcome.Passed()
	latest := j.Record.Latest()
	latest.Outcome, latest.Message, latest.Finished = ending.Outcome, ending.Message, now()
	latest.Completed, j.Record.Contents = p.CompletedWork(ending.Rows.Steps), p.Contents(ending.Rows, ending.Progress)
}

// Amend follows a run that had nothing to write. It touches the inventory only to
// correct the verdict, or to note that a Job has completed.
func (j *Journal) Amend(ctx context.Context, p *plan.Plan, ending Ending) error {
	j.Record = p.Record.Clone()
	completed := func(contents inventory.Contents) int {
		return len(lists.Filter(contents.Entries, func(entry inventory.Entry) bool { return !entry.Hook && (entry.Completed || entry.Done) }))
	}
	// That a revision has passed stays true, whatever happens to its objects later.
	was := j.Record.Latest().Outcome
	if p.Options.Wait && ending.Outcome != was && (ending.Outcome.Passed() || !was.Passed()) {
		j.note(p, ending)
	} else if j.Record.Contents = p.Contents(ending.Rows, plan.Progress{}); completed(j.Record.Contents) == completed(p.Record.Contents) {
		j.Recorded = true
		return nil
	}
	err := detached(ctx, "recording the outcome", func(ctx context.Context) error { return j.Store.Amend(ctx, j.Record) })
	if j.Recorded = err == nil; errors.Is(err, inventory.ErrChanged) {
		return nil
	}
	return err
}

func now() time.Time { return time.Now().UTC().Truncate(time.Second) }
