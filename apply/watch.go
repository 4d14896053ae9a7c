package apply

import (
	"context"
	"errors"
	"fmt"
	"time"

	"berth.dev/berth/apply/internal/outcome"
	"berth.dev/berth/internal/cluster"
	"berth.dev/berth/inventory"
)

const (
	// inventoryInterval is how often a watch asks whether another run has begun or ended.
	inventoryInterval = 2 * time.Second
	// lastStatusTimeout bounds the status that a watch ends with.
	lastStatusTimeout = 10 * time.Second
)

// Watch reports every change in how an instance stands to Options.OnEvent, through
// later revisions and outages, until ctx ends or the instance is deleted. It then
// returns what [Cluster.Status] does. Options.Timeout bounds only each reading.
func (c *Cluster) Watch(ctx context.Context, namespace, name string, opts Options) (*Result, error) {
	opts.Wait, opts.Deadline = false, time.Time{}
	for first := true; ctx.Err() == nil; first = false {
		r, err := c.watchRun(ctx, namespace, name, opts)
		if err != nil && (first || errors.As(err, new(*NotFoundError))) {
			return r, err
		}
		if err != nil {
			_ = cluster.Sleep(ctx, inventoryInterval)
		}
	}
	opts.OnEvent, opts.Timeout = nil, lastStatusTimeout
	return c.Status(context.WithoutCancel(ctx), namespace, name, opts)
}

// watchRun watches until ctx ends or the inventory tells of another run.
func (c *Cluster) watchRun(ctx context.Context, namespace, name string, opts Options) (*Result, error) {
	silent := opts
	silent.OnEvent = nil
	reading, s, end := c.begin(ctx, silent, name)
	defer end()
	one := &check{op: s.newOperation(OpStatus, namespace, name), watched: true}
	if one.err = one.op.openAny(reading); one.err == nil {
		one.run(reading)
	}
	s.opts = opts
	reporter := s.newReporter(one.op.owner)
	if one.op.reporter = reporter; one.err != nil {
		reporter.Say("cannot read the instance: " + outcome.FirstLine(one.err))
		return one.result(), one.err
	}
	record := one.op.journal.Record
	reporter.Phase(Watching, len(one.rows))
	reporter.Say(fmt.Sprintf("revision %d %s, by %s", record.Latest().Number, record.Latest().Outcome, record.Latest().Actor.Name))
	running, stop := context.WithCancel(ctx)
	defer stop()
	go func() {
		defer stop()
		// Failed reads are passed over, since the objects report them.
		for cluster.Sleep(running, inventoryInterval) == nil {
			if current, err := c.store.Get(running, namespace, name); err == nil && lastRun(current) != lastRun(record) {
				return
			}
		}
	}()
	one.checker.Wait = one.op.waitConfig()
	one.checker.Follow(running, one.rows)
	return one.result(), nil
}

// lastRun returns the part of an inventory that changes when a run begins or ends.
func lastRun(record *inventory.Record) string {
	if !record.Exists() {
		return ""
	}
	return fmt.Sprint(record.Latest().Number, record.Latest().Outcome, record.Latest().Finished.Unix(), record.Lock != nil)
}
