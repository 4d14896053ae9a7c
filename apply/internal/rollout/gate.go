package rollout

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"berth.dev/berth/apply/internal/kinds"
	"berth.dev/berth/apply/internal/order"
	"berth.dev/berth/apply/internal/wait"
	"berth.dev/berth/apply/result"
	"berth.dev/berth/internal/discovery"
	"berth.dev/berth/internal/gate"
	"berth.dev/berth/object"
)

// warmUpTime is how long a webhook or an APIService waits for its backend.
const warmUpTime = 15 * time.Second

func (r *rollout) waitConfig() wait.Config {
	config := r.Wait
	config.Gate.Input = r.plan.Index()
	config.Gate.Known, config.Gate.Applied = r.known, r.applied
	config.Gate.InInput = func(ref object.Ref) bool { return r.plan.Graph.ByRef[ref] != nil }
	config.Gate.Defined = map[schema.GroupKind]discovery.Resource{}
	for kind, resource := range r.plan.Desired.Defined {
		config.Gate.Defined[kind.GroupKind()] = resource
	}
	return config
}

// enter puts an object that is in the cluster before the gate.
func (r *rollout) enter(t *task) {
	r.watch.Add(t.row, r.target(t))
	if o := t.step.Object; r.Writer != nil && r.plan.RollbackTo != 0 && o.Kind() == kinds.StatefulSet && t.step.Live != nil {
		r.background.Go(func() { r.Writer.DeleteStuckPods(r.writing, o) })
	}
	if len(t.node.AwaitedBy[order.WarmedUp]) > 0 {
		if t.row.Written.IsZero() || !r.plan.Options.Wait {
			r.reach(t, order.WarmedUp)
		} else {
			time.AfterFunc(warmUpTime, func() { r.warm <- t })
		}
	}
	r.reach(t, order.Exists)
}

func (r *rollout) target(t *task) gate.Target {
	s := t.step
	target := wait.Target(t.row, r.Reader.Stream(s.Ref()))
	target.Timeout, target.NoWait = s.Object.Policy.Timeout, cmp.Or(s.Unverifiable, target.NoWait)
	if !r.plan.Options.Wait && len(t.node.AwaitedBy[order.Ready]) == 0 {
		target.NoWait = "not waited for (--wait=false)"
	}
	// A Deployment that has given up still becomes ready when its pods do, and
	// what they lack, such as a database, need not be named in it.
	mayHeal := s.Object.Kind() == kinds.Deployment && (r.changes > 1 || r.changes > 0 && !s.HasWork())
	if t.row.Written.IsZero() {
		target.DependencyChanged = mayHeal || slices.ContainsFunc(t.node.Needs, func(e order.Edge) bool {
			needed := r.tasks[e.On].row
			return needed != nil && !needed.Written.IsZero()
		})
		return target
	}
	if target.Written = r.Wait.Gate.Client.Now(); s.Action != result.Recreated {
		target.Before = s.Live
		target.DependencyChanged = mayHeal && s.Live != nil && r.plan.Judges.HasFailed(s.Live)
	}
	return target
}

func (r *rollout) judged(t *task) {
	switch {
	case r.watch.IsCleared(t.row):
		r.watch.Remove(t.row)
		r.queue = append(r.queue, t)
	case t.row.Fails(r.Wait.Strict):
		// What was broken before this run does not stop the writes that do
		// not rest on it, since one of them may be the repair.
		if t.step.Action.Changes() {
			r.halt(ErrHalted)
		}
	case t.row.Verdict.State.Passes():
		t.row.Passed, r.last = time.Now(), t
		r.reach(t, order.Ready)
	}
}

// known saves the gate a stream for what this run has just confirmed. Kinds with
// a status are left to the gate, which must follow their changes.
func (r *rollout) known(ref object.Ref) *unstructured.Unstructured {
	if !r.applied(ref) || r.plan.Judges.User.NeedsStatus(ref.GroupKind()) && ref.GroupKind() != kinds.CRD {
		return nil
	}
	if s := r.taskOf(ref).step; !s.Object.Policy.CreateOnly && s.Unrestored == nil {
		return s.Body
	}
	return nil
}

func (r *rollout) applied(ref object.Ref) bool {
	t := r.taskOf(ref)
	return t != nil && t.reached[order.Exists]
}
