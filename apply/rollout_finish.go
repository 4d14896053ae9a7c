package apply

import (
	"context"
	"slices"

	"berth.dev/berth/health"
	"berth.dev/berth/object"
)

// finish gives every item a state, also those that the run did not get to.
func (r *rollout) finish(ctx context.Context) {
	for _, it := range r.items {
		switch {
		case r.progress[it.node].reached[exists], it.unrestored != nil:
		case !it.action.Changes():
			r.watch.add(it, r.target(it))
		default:
			if it.action = Skipped; it.status.Verdict.State == "" {
				it.setVerdict(health.Pending, "NotApplied", r.whyUnwritten(ctx, it))
			}
		}
	}
	r.watch.finish(ctx)
	for it := range r.watch.unwritten {
		if r.watch.isCleared(it) {
			it.setVerdict(health.Pending, "NotApplied", r.whyUnwritten(ctx, it))
		}
	}
}

func (r *rollout) whyUnwritten(ctx context.Context, it *item) string {
	for n := it.node; ; {
		i := slices.IndexFunc(n.needs, func(e edge) bool { return !r.progress[e.on].reached[e.until] })
		if i < 0 {
			break
		}
		if n = n.needs[i].on; n.item != nil {
			return "not applied: it comes after " + n.item.ref.Kind + "/" + n.item.ref.Name
		}
	}
	if ctx.Err() != nil {
		return "not applied: " + context.Cause(ctx).Error()
	}
	return "not applied: " + errHalted.Error()
}

// chainTo returns the written objects that an item waited for, one after another.
func (r *rollout) chainTo(last *item) []object.Ref {
	if last == nil {
		return nil
	}
	var chain []object.Ref
	for n := last.node; n != nil; n = r.progress[n].releasedBy {
		if n.item != nil && !n.item.written.IsZero() {
			chain = append(chain, n.item.ref)
		}
	}
	slices.Reverse(chain)
	return chain
}
