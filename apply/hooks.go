package apply

import (
	"context"
	"errors"
	"time"

	"berth.dev/berth/apply/internal/annotations"
	"berth.dev/berth/apply/internal/hooks"
	"berth.dev/berth/apply/internal/outcome"
	"berth.dev/berth/inventory"
)

// Test runs the test hooks of an instance's latest revision, one at a time, up to
// one that fails. It makes no revision. The result is never nil.
func (c *Cluster) Test(ctx context.Context, namespace, name string, opts Options) (*Result, error) {
	ctx, s, end := c.begin(ctx, opts, name)
	defer end()
	op := s.newOperation(OpTest, namespace, name)
	rows, err := op.test(ctx)
	for errors.Is(err, inventory.ErrChanged) {
		rows, err = op.test(ctx)
	}
	return op.result(rows, err), err
}

func (o *operation) test(ctx context.Context) ([]*outcome.Row, error) {
	if err := o.openFree(ctx); err != nil {
		return nil, err
	}
	if !o.journal.Record.Exists() {
		return nil, o.notFound(ctx)
	}
	runner, err := o.hookRunner(ctx)
	if err != nil {
		return nil, err
	}
	return runner.Alone(ctx, annotations.Test)
}

// hookRunner reads the input that the instance last stored, for its hooks.
func (o *operation) hookRunner(ctx context.Context) (hooks.Runner, error) {
	instance, err := o.session.cluster.store.LastInput(ctx, o.journal.Record)
	if err == nil {
		o.session.shareSecrets(instance)
		o.judges, err = outcome.NewJudges(instance.HealthRules)
	}
	return hooks.Runner{
		Instance: instance, APIs: o.apis, Judges: o.judges, Journal: o.journal, Options: o.session.opts.forPlan(), Now: time.Now(),
		Connect: func(ctx context.Context) (hooks.Tools, error) {
			err := o.startOver(ctx)
			reader := o.newReader(o.session.selector)
			return hooks.Tools{Remover: o.remover(reader), Wait: o.waitConfig()}, err
		},
	}, err
}
