package apply

import (
	"context"
	"errors"
	"fmt"
	"time"

	"berth.dev/berth/health"
	"berth.dev/berth/internal/gate"
	"berth.dev/berth/inventory"
)

// Watching is the one phase of [Cluster.Watch]. It begins anew with each run on the instance.
const Watching Phase = "watching"

const (
	// recordInterval is how often a watch asks whether another run has begun or ended.
	recordInterval = 2 * time.Second
	// partingTimeout bounds the look that a watch ends with.
	partingTimeout = 10 * time.Second
)

// Watch reports every change in how an instance stands to Options.OnEvent, through
// later revisions and outages, until ctx ends or the instance is deleted. It then
// returns what [Cluster.Status] does. Options.Timeout bounds only each reading.
func (c *Cluster) Watch(ctx context.Context, namespace, name string, opts Options) (*Result, error) {
	opts.Wait, opts.Deadline = false, time.Time{}
	for first := true; ctx.Err() == nil; first = false {
		result, err := c.watchRun(ctx, namespace, name, opts)
		if err != nil && (first || errors.As(err, new(*NotFoundError))) {
			return result, err
		}
		if err != nil {
			select {
			case <-time.After(recordInterval):
			case <-ctx.Done():
			}
		}
	}
	opts.OnEvent, opts.Timeout = nil, partingTimeout
	return c.Status(context.WithoutCancel(ctx), namespace, name, opts)
}

// watchRun watches until ctx ends or the record tells of another run.
func (c *Cluster) watchRun(ctx context.Context, namespace, name string, opts Options) (*Result, error) {
	silent := opts
	silent.OnEvent = nil
	reading, s, end := c.begin(ctx, silent, name)
	defer end()
	l := &look{job: s.newJob(OpStatus, namespace, name)}
	began, err := l.openAndJudge(reading)
	s.opts = opts
	if err != nil {
		l.emit(Event{Note: "cannot read the instance: " + firstLine(err)})
		return l.result(err), err
	}
	l.shareDeployed(reading)
	l.emit(Event{Phase: Watching, Total: len(l.items)})
	if latest := l.record.Latest(); latest != nil {
		l.emit(Event{Note: fmt.Sprintf("revision %d %s, by %s", latest.Number, latest.Outcome, latest.Actor.Name)})
	}
	running, stop := context.WithCancel(ctx)
	defer stop()
	go func() {
		defer stop()
		c.awaitOtherRun(running, namespace, name, began)
	}()
	l.follow(running)
	return l.result(nil), nil
}

func (l *look) openAndJudge(ctx context.Context) (runMark, error) {
	if err := l.open(ctx); err != nil {
		return runMark{}, err
	}
	mark := markOf(l.record)
	if !l.record.Exists() {
		if err := l.openTimonis(ctx); err != nil {
			return mark, err
		}
	}
	// The run that made this revision may have brought new kinds.
	var err error
	if l.catalog, err = l.client.Rediscover(ctx, l.catalog); err != nil {
		return mark, err
	}
	return mark, l.run(ctx)
}

// follow announces the items' verdicts as they change, until ctx ends.
func (l *look) follow(ctx context.Context) {
	config := l.gateConfig()
	config.Recovers = true
	g := gate.New(ctx, config)
	for _, it := range l.items {
		if it.stream == nil {
			l.announce(it)
		} else {
			g.Add(targetOf(it))
		}
	}
	g.FollowAll()
	for items := indexByRef(l.items); ctx.Err() == nil; {
		for _, status := range g.Update() {
			it := items[status.Ref]
			// A new gate grants a new grace period, which a known failure has had.
			if was := it.status.Verdict; was.State == health.Failed && status.Verdict.State == health.Pending && was.Reason == status.Verdict.Reason {
				status.Verdict.State = health.Failed
			}
			it.status = status
			if it.entry.Desired == "" && (status.Live == nil || status.Verdict.State.Passes()) {
				it.setVerdict(health.Pending, "NotApplied", "no run has recorded that it is applied")
			}
			l.announce(it)
		}
		select {
		case <-g.Wake():
		case <-ctx.Done():
		}
	}
}

// runMark is the part of a record that changes when a run begins or ends.
type runMark struct {
	revision int
	outcome  inventory.Outcome
	finished int64
	locked   bool
}

func markOf(record *inventory.Record) runMark {
	latest := record.Latest()
	if latest == nil {
		return runMark{}
	}
	return runMark{latest.Number, latest.Outcome, latest.Finished.Unix(), record.Lock != nil}
}

// awaitOtherRun passes over failed reads, which the objects report as stale.
func (c *Cluster) awaitOtherRun(ctx context.Context, namespace, name string, known runMark) {
	for {
		select {
		case <-time.After(recordInterval):
		case <-ctx.Done():
			return
		}
		if record, err := c.store.Get(ctx, namespace, name); err == nil && markOf(record) != known {
			return
		}
	}
}
