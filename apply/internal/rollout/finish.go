package rollout

import (
	"cmp"
	"context"
	"slices"

	"berth.dev/berth/apply/internal/order"
	"berth.dev/berth/apply/result"
	"berth.dev/berth/health"
	"berth.dev/berth/internal/lists"
	"berth.dev/berth/object"
)

// finish gives every object a state, also those that the run did not get to.
func (r *rollout) finish(ctx context.Context) {
	tasks := lists.Map(r.plan.Graph.Nodes[:len(r.plan.Steps)], func(n *order.Node) *task { return r.tasks[n] })
	for _, t := range tasks {
		switch {
		case t.reached[order.Exists], t.step.Unrestored != nil:
		case !t.step.Action.Changes():
			r.watch.Add(t.row, r.target(t))
		default:
			if t.row.Action = result.Skipped; t.row.Verdict.State == "" {
				t.row.SetVerdict(health.Pending, "NotApplied", r.whyUnwritten(ctx, t))
			}
		}
	}
	r.watch.Finish(ctx)
	for _, t := range tasks {
		if r.watch.IsCleared(t.row) {
			t.row.SetVerdict(health.Pending, "NotApplied", r.whyUnwritten(ctx, t))
		}
	}
}

func (r *rollout) whyUnwritten(ctx context.Context, t *task) string {
	for node := t.node; ; {
		i := slices.IndexFunc(node.Needs, func(e order.Edge) bool { return !r.tasks[e.On].reached[e.Until] })
		if i < 0 {
			return "not applied: " + cmp.Or(context.Cause(ctx), ErrHalted).Error()
		}
		if node = node.Needs[i].On; node.Object != nil {
			return "not applied: it comes after " + node.Object.Ref.Kind + "/" + node.Object.Ref.Name
		}
	}
}

// criticalPath returns the written objects that the last one waited for, one after another.
func (r *rollout) criticalPath() []object.Ref {
	var path []object.Ref
	for t := r.last; t != nil; t = t.releasedBy {
		if t.row != nil && !t.row.Written.IsZero() {
			path = append(path, t.row.Ref)
		}
	}
	slices.Reverse(path)
	return path
}
