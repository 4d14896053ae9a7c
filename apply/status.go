package apply

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"berth.dev/berth/health"
	"berth.dev/berth/internal/cluster"
	"berth.dev/berth/internal/fieldset"
	"berth.dev/berth/inventory"
)

// Status judges an instance as it is in the cluster now, and with Options.Wait
// until the gate has its answer. It writes nothing. The result is never nil.
func (c *Cluster) Status(ctx context.Context, namespace, name string, opts Options) (*Result, error) {
	ctx, s, end := c.begin(ctx, opts, name)
	defer end()
	l := &look{job: s.newJob(OpStatus, namespace, name), detailed: true}
	err := l.open(ctx)
	if err == nil && !l.record.Exists() {
		err = l.openTimonis(ctx)
	}
	if err == nil {
		err = l.run(ctx)
	}
	return l.result(err), err
}

// look is a job that only reads.
type look struct {
	*job

	// detailed adds drift and logs, which cost requests for single objects.
	detailed bool
	items    []*item
	err      error
}

func (l *look) openTimonis(ctx context.Context) error {
	instance, err := l.readTimoni(ctx, l.namespace, l.name)
	if instance == nil {
		return cmp.Or(err, l.notFound(ctx, l.namespace, l.name))
	}
	l.record = timoniRecord(instance)
	return nil
}

func (l *look) run(ctx context.Context) error {
	if isTimonis(l.record) {
		l.selector = timoniSelector
		l.note("timoni manages this instance; applying the same module under the same name takes it over")
	}
	if l.opts.Wait && l.record.Lock != nil {
		if err := l.awaitRun(ctx); err != nil {
			return err
		}
	}
	if err := l.useRules(l.record.Contents.HealthRules); err != nil {
		return err
	}
	all := l.recordedItems(filter(l.record.Contents.Entries, func(entry inventory.Entry) bool { return !entry.Done && (!entry.Hook || !entry.Completed) }))
	current := filter(all, func(it *item) bool { return !it.entry.Stale })
	if err := l.read(ctx, current); err != nil {
		return err
	}
	// A hook that was not waited for may have been cleaned up since.
	isSpent := func(it *item) bool { return it.entry.Hook && it.live == nil && l.record.Latest().Outcome.Passed() }
	l.items, current = slices.DeleteFunc(all, isSpent), slices.DeleteFunc(current, isSpent)
	for _, it := range filter(l.items, func(it *item) bool { return it.entry.Stale }) {
		it.keep("it has left the input and is not pruned")
	}
	return l.judgeAll(ctx, current)
}

// awaitRun waits for the run that holds the instance to end, but leaves enough
// time for a look, so that the report names what is blocking that run.
func (l *look) awaitRun(ctx context.Context) error {
	l.emit(Event{Note: "waiting for the run of " + l.record.Lock.Holder + " to end"})
	deadline, _ := ctx.Deadline()
	waiting, cancel := context.WithDeadline(ctx, deadline.Add(-lastLookTimeout))
	defer cancel()
	record, err := l.store.AwaitFree(waiting, l.record, deadline)
	if waiting.Err() != nil && ctx.Err() == nil {
		record, err = l.store.Get(ctx, l.namespace, l.name)
	}
	if err != nil {
		return cluster.Plain(ctx, err)
	}
	if l.record = record; !record.Exists() {
		return l.notFound(ctx, l.namespace, l.name)
	}
	// That run may have brought new kinds.
	l.catalog, err = l.client.Rediscover(ctx, l.catalog)
	return err
}

func (l *look) read(ctx context.Context, items []*item) error {
	if err := together(
		func() error { return l.readLive(ctx, items) },
		func() error {
			if l.detailed {
				l.shareDeployed(ctx)
			}
			return nil
		},
	); err != nil || !l.detailed {
		return err
	}
	touched := filter(items, func(it *item) bool { return it.live != nil && it.entry.Fields != "" && !it.isAsRecorded() })
	unlisted := filter(items, func(it *item) bool { return it.live == nil && !it.entry.Completed })
	err := together(
		func() error { return l.readWhole(ctx, touched) },
		func() error { return l.readUnlisted(ctx, unlisted) },
	)
	for _, it := range filter(unlisted, func(it *item) bool { return it.live != nil }) {
		l.streamByName(it)
		touched = append(touched, it)
	}
	for _, it := range touched {
		if it.live != nil && it.entry.Fields != "" && fieldset.Hash(it.live, fieldManager, livePolicy(it.live).ignored) != it.entry.Fields {
			it.drift = &Drift{By: fieldset.ChangedBy(it.live, fieldManager)}
		}
	}
	return err
}

func (l *look) judgeAll(ctx context.Context, items []*item) error {
	config := l.gateConfig()
	config.Waits, config.Logs = l.opts.Wait, l.detailed
	watch := l.newWatch(ctx, config)
	defer watch.close()
	for _, it := range items {
		switch {
		case it.stream == nil && l.catalog.Broken(it.ref.Group):
			it.setVerdict(health.Pending, "NotRead", notServed(l.catalog, it.resource.GroupVersionKind).Error())
		case it.entry.Desired == "" && it.live == nil && l.record.Lock != nil:
			it.setVerdict(health.Pending, "NotApplied", "a run that holds the instance has yet to apply it")
		case it.stream == nil:
			it.setVerdict(health.Failed, "NotFound", notServed(l.catalog, it.resource.GroupVersionKind).Error())
		default:
			watch.add(it, targetOf(it))
		}
	}
	if l.opts.Wait {
		l.emit(Event{Phase: Waiting, Total: len(items)})
		watch.await(ctx)
		watch.finish(ctx)
	} else {
		watch.finishWithin(ctx, false)
	}
	for _, it := range items {
		// What is running there may be sound, but it is not this revision.
		if it.entry.Desired == "" && it.live == nil && it.status.Verdict.State == health.Failed {
			it.status.Verdict.Message = fmt.Sprintf("revision %d stopped before creating it; apply again", l.record.Latest().Number)
		} else if it.entry.Desired == "" && it.status.Verdict.State.Passes() {
			it.setVerdict(health.Pending, "NotApplied", fmt.Sprintf("revision %d is not known to have been applied to it", l.record.Latest().Number))
		}
	}
	return watch.err(ctx)
}

func (l *look) result(err error) *Result {
	result := l.newResult(l.items, err)
	if l.record != nil && l.record.Latest() != nil {
		result.LastRun = new(revisionOf(*l.record.Latest()))
		// A large record lists nothing for a moment, at the start of its life and at the end.
		if contents := l.record.Contents; err == nil && l.record.Exists() && len(contents.Entries) == 0 && !contents.Installed {
			result.State, result.Notes = health.Pending, append(result.Notes, "the record lists no object, since an install or a delete has not finished")
		}
	}
	return result
}

func revisionOf(r inventory.Revision) Revision {
	return Revision{
		Number: r.Number, Outcome: string(r.Outcome), Message: r.Message, Source: r.Source,
		Actor: Actor(r.Actor), Started: r.Started, Finished: r.Finished, RollbackTo: r.RollbackTo,
	}
}
