package apply

import (
	"context"
	"errors"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"berth.dev/berth/health"
	"berth.dev/berth/internal/cluster"
	"berth.dev/berth/internal/gate"
	"berth.dev/berth/object"
)

// warmUpTime is how long a webhook or an APIService waits for its backend.
const warmUpTime = 15 * time.Second

// rollout writes a plan's objects, each as soon as its edges allow, and waits
// for them. One goroutine, in run, owns all of its state.
type rollout struct {
	*deploy

	watch *watch
	// writing ends, with errHalted, when nothing further is to be written.
	writing context.Context //nolint:containedctx // shared by the writes that run starts
	halt    context.CancelCauseFunc

	progress map[*node]*nodeProgress
	queue    []*item
	inFlight int
	// unwritten counts the changes that have not been confirmed.
	unwritten int
	// changes says that there were any.
	changes bool
	landed  chan landing
	warm    chan *node
	errs    []error
	// last is the item that passed the gate most recently.
	last *item
}

type nodeProgress struct {
	blockers int
	reached  [milestones]bool
	// releasedBy is the node that this one waited for last.
	releasedBy *node
}

// landing is the end of a write. The item is a copy that the write worked on.
type landing struct {
	item, written *item
	err           error
}

func (d *deploy) rollOut(ctx context.Context) error {
	r := &rollout{
		deploy: d, progress: map[*node]*nodeProgress{},
		landed: make(chan landing, maxAtOnce), warm: make(chan *node, len(d.graph.nodes)),
	}
	config := d.gateConfig()
	config.Known, config.Applied = r.known, r.applied
	config.InInput = func(ref object.Ref) bool { return d.byRef[ref] != nil }
	config.Defined = map[schema.GroupKind]cluster.Resource{}
	for kind, resource := range definedResources(d.instance.Objects) {
		config.Defined[kind.GroupKind()] = resource
	}
	r.watch = d.newWatch(ctx, config)
	defer r.watch.close()
	r.writing, r.halt = context.WithCancelCause(ctx)
	defer r.halt(nil)

	r.start()
	r.run(ctx)
	r.finish(ctx)
	d.criticalPath = r.chainTo(r.last)
	return errors.Join(append(r.errs, r.watch.err(ctx))...)
}

func (r *rollout) start() {
	for _, n := range r.graph.nodes {
		r.progress[n] = &nodeProgress{blockers: len(n.needs)}
		if n.item != nil && n.item.action.Changes() {
			r.unwritten++
		}
	}
	phase := Applying
	if r.changes = r.unwritten > 0; !r.changes {
		phase = Waiting
	}
	r.emit(Event{Phase: phase, Total: len(r.items)})
	for _, n := range r.graph.nodes {
		if len(n.needs) == 0 {
			r.release(n)
		}
	}
}

func (r *rollout) run(ctx context.Context) {
	for {
		for changed := r.watch.update(); len(changed) > 0; changed = r.watch.update() {
			for _, it := range changed {
				r.judged(it)
			}
			r.dispatch()
		}
		r.dispatch()
		if r.inFlight == 0 && (r.writing.Err() != nil || r.watch.decided(len(r.items))) {
			return
		}
		done := r.writing.Done()
		if r.writing.Err() != nil {
			done = nil
		}
		select {
		case l := <-r.landed:
			r.land(ctx, l)
		case n := <-r.warm:
			r.reach(n, warmedUp)
		case <-r.watch.wake():
		case <-r.watch.long():
			r.watch.followAll()
		case <-done:
		}
	}
}

// release lets a node go ahead.
func (r *rollout) release(n *node) {
	switch it := n.item; {
	case it == nil:
		r.reach(n, ready)
	case (it.action == Created || it.action == Recreated) && health.HasOneChance(it.ref.GroupKind()):
		r.watch.add(it, gate.Target{Ref: it.ref, Desired: it.desired.Unstructured, Unwritten: true, Timeout: it.policy.timeout})
	case it.action.Changes():
		r.queue = append(r.queue, it)
	default:
		r.enter(it)
	}
}

// reach notes a milestone of a node, which implies those before it.
func (r *rollout) reach(n *node, upTo milestone) {
	for m := exists; m <= upTo; m++ {
		if r.progress[n].reached[m] {
			continue
		}
		r.progress[n].reached[m] = true
		for _, waiting := range n.awaitedBy[m] {
			p := r.progress[waiting]
			if p.blockers--; p.blockers == 0 {
				p.releasedBy = n
				r.release(waiting)
			}
		}
	}
}

func (r *rollout) dispatch() {
	for len(r.queue) > 0 && r.inFlight < maxAtOnce && r.writing.Err() == nil {
		it := r.queue[0]
		r.queue = r.queue[1:]
		r.inFlight++
		written := new(*it)
		go func() { r.landed <- landing{item: it, written: written, err: r.write(r.writing, written)} }()
	}
}

func (r *rollout) land(ctx context.Context, l landing) {
	r.inFlight--
	it := l.item
	*it = *l.written
	if l.err == nil {
		if r.unwritten--; r.unwritten == 0 {
			r.emit(Event{Phase: Waiting, Total: len(r.items)})
		}
		r.enter(it)
		return
	}
	if r.writing.Err() != nil && errors.Is(l.err, context.Cause(r.writing)) {
		if isWebhookDown(l.err) || errors.As(l.err, new(*heldError)) {
			it.setVerdict(health.Pending, "NotApplied", firstLine(l.err))
		}
		return
	}
	err := r.explain(ctx, it, l.err)
	if !slices.ContainsFunc(r.errs, func(other error) bool { return other.Error() == err.Error() }) {
		r.errs = append(r.errs, err)
	}
	it.setVerdict(health.Failed, "NotApplied", firstLine(err))
	r.halt(errHalted)
}

// enter puts an item that is in the cluster before the gate.
func (r *rollout) enter(it *item) {
	r.watch.add(it, r.target(it))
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

// finish gives every item a state, also those that the run did not get to.
func (r *rollout) finish(ctx context.Context) {
	for _, it := range r.items {
		switch {
		case r.progress[it.node].reached[exists]:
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
