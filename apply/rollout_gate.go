package apply

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"berth.dev/berth/internal/gate"
	"berth.dev/berth/object"
)

// warmUpTime is how long a webhook or an APIService waits for its backend.
const warmUpTime = 15 * time.Second

// enter puts an item that is in the cluster before the gate.
func (r *rollout) enter(it *item) {
	r.watch.add(it, r.target(it))
	if r.mayBeStuck(it) {
		stream, ref := it.stream, it.ref
		r.unsticking.Go(func() { r.unstick(r.writing, stream.Query().Resource, ref) })
	}
	if len(it.node.awaitedBy[warmedUp]) > 0 {
		if it.written.IsZero() || !r.opts.Wait {
			r.reach(it.node, warmedUp)
		} else {
			time.AfterFunc(warmUpTime, func() { r.warm <- it.node })
		}
	}
	r.reach(it.node, exists)
}

func (r *rollout) target(it *item) gate.Target {
	target := targetOf(it)
	target.Timeout = it.policy.timeout
	if !r.opts.Wait && len(it.node.awaitedBy[ready]) == 0 {
		target.NoWait = "not waited for (--wait=false)"
	}
	if it.written.IsZero() {
		// A Deployment that has given up still becomes ready when its pods do, and
		// what they lack, such as a database, need not be named in it.
		target.Healing = r.changes && it.ref.GroupKind() == deploymentKind ||
			slices.ContainsFunc(it.node.needs, func(e edge) bool { return e.on.item != nil && !e.on.item.written.IsZero() })
		return target
	}
	target.Written = r.client.Now()
	if it.action != Recreated {
		target.Before = it.live
	}
	return target
}

func (r *rollout) judged(it *item) {
	switch {
	case r.watch.isCleared(it):
		r.watch.remove(it)
		r.queue = append(r.queue, it)
	case fails(it, r.opts):
		// What was broken before this run does not stop the writes that do
		// not rest on it, since one of them may be the repair.
		if it.action.Changes() {
			r.halt(errHalted)
		}
	case it.status.Verdict.State.Passes():
		it.passed, r.last = time.Now(), it
		r.reach(it.node, ready)
	}
}

// known spares the gate a stream for what this run has just confirmed. Kinds
// with a status are left to the gate, which must follow their changes.
func (r *rollout) known(ref object.Ref) *unstructured.Unstructured {
	it := r.byRef[ref]
	if !r.applied(ref) || it.policy.createOnly || r.judge.NeedsStatus(ref.GroupKind()) && ref.GroupKind() != crdKind {
		return nil
	}
	return it.body
}

func (r *rollout) applied(ref object.Ref) bool {
	it := r.byRef[ref]
	return it != nil && r.progress[it.node].reached[exists]
}
