package apply

import (
	"context"

	"berth.dev/berth/apply/internal/inquiry"
	"berth.dev/berth/apply/result"
	"berth.dev/berth/apply/target"
)

// Why takes one look at objects, whoever deployed them, and gives the causes of those that
// are not ready. It needs no inventory and writes nothing. The result is never nil.
func (c *Cluster) Why(ctx context.Context, targets target.Set, opts Options) (*Result, error) {
	return c.inquire(ctx, result.OpWhy, targets, opts)
}

// Wait is [Cluster.Why] until the gate has its answer. A target that is not there yet is pending.
func (c *Cluster) Wait(ctx context.Context, targets target.Set, opts Options) (*Result, error) {
	return c.inquire(ctx, result.OpWait, targets, opts)
}

func (c *Cluster) inquire(ctx context.Context, kind Operation, targets target.Set, opts Options) (*Result, error) {
	ctx, s, end := c.begin(ctx, opts)
	defer end()
	op := s.newOperation(kind, targets.Scope(), targets.String())
	rows, unread, err := inquiry.Run(ctx, kind, targets, op.waitConfig(), s.shareSecrets)
	r := op.result(rows, err)
	r.Unread = unread
	return r, err
}
