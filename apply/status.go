package apply

import (
	"context"

	"berth.dev/berth/apply/internal/outcome"
	"berth.dev/berth/apply/internal/status"
	"berth.dev/berth/apply/internal/wait"
	"berth.dev/berth/health"
	"berth.dev/berth/internal/cluster"
)

// Status judges an instance as it is in the cluster now, and with Options.Wait
// until the gate has its answer. It writes nothing. The result is never nil.
func (c *Cluster) Status(ctx context.Context, namespace, name string, opts Options) (*Result, error) {
	ctx, s, end := c.begin(ctx, opts, name)
	defer end()
	one := &check{op: s.newOperation(OpStatus, namespace, name), detailed: true}
	if one.err = one.op.openAny(ctx); one.err == nil {
		one.run(ctx)
	}
	return one.result(), one.err
}

// check takes one instance through a status.
type check struct {
	op *operation
	// detailed adds drift and logs, which cost requests for single objects.
	detailed, watched bool

	checker status.Checker
	rows    []*outcome.Row
	err     error
}

func (c *check) run(ctx context.Context) {
	op, selector := c.op, c.op.session.selector
	if status.IsTimonis(op.journal.Record) {
		selector = status.TimoniSelector
		op.reporter.Note("timoni manages this instance; applying the same module under the same name takes it over")
	}
	if op.session.opts.Wait && op.journal.Record.Lock != nil {
		if c.err = c.awaitRun(ctx); c.err != nil {
			return
		}
	}
	if op.judges, c.err = outcome.NewJudges(op.journal.Record.Contents.HealthRules); c.err != nil {
		return
	}
	c.checker = status.Checker{Reader: op.newReader(selector), Wait: op.waitConfig(), Record: op.journal.Record, ShareSecrets: func() {
		if op.session.opts.OnInput != nil && (c.detailed || c.watched) {
			op.shareRevisions(ctx, status.Deployed(op.journal.Record))
		}
	}}
	c.checker.Wait.Gate.Waits, c.checker.Wait.Gate.Logs = op.session.opts.Wait, c.detailed
	c.rows, c.err = c.checker.Check(ctx)
}

// awaitRun waits for the run that holds the instance to end, but leaves enough
// time for a check, so that the report names what is blocking that run.
func (c *check) awaitRun(ctx context.Context) error {
	op := c.op
	op.reporter.Say("waiting for the run of " + op.journal.Record.Lock.Holder + " to end")
	deadline, _ := ctx.Deadline()
	waiting, cancel := context.WithDeadline(ctx, deadline.Add(-wait.LastCheckTimeout))
	defer cancel()
	record, err := op.session.cluster.store.AwaitFree(waiting, op.journal.Record, deadline)
	if err == nil {
		op.journal.Record = record
	} else if waiting.Err() != nil && ctx.Err() == nil {
		err = op.journal.Read(ctx)
	}
	if err != nil {
		return cluster.UnwrapURLError(ctx, err)
	}
	if !op.journal.Record.Exists() {
		return op.notFound(ctx)
	}
	// That run may have brought new kinds.
	op.apis, err = op.session.cluster.client.Rediscover(ctx, op.apis)
	return err
}

func (c *check) result() *Result {
	r := c.op.result(c.rows, c.err)
	if record := c.op.journal.Record; record != nil && record.Latest() != nil {
		r.LastRun = new(revisionOf(*record.Latest()))
		// A large inventory lists nothing for a moment, at the start of its life and at the end.
		if c.err == nil && record.Exists() && len(record.Contents.Entries) == 0 && !record.Contents.Installed {
			r.State, r.Notes = health.Pending, append(r.Notes, "the inventory lists no object, since an install or a delete has not finished")
		}
	}
	return r
}
