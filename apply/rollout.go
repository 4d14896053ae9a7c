package apply

import (
	"context"
	"errors"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"berth.dev/berth/health"
	"berth.dev/berth/internal/cluster"
	"berth.dev/berth/internal/gate"
	"berth.dev/berth/object"
)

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
	// unsticking waits for the deletion of pods that hold StatefulSets up.
	unsticking sync.WaitGroup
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
	if r.opts.Wait {
		r.halt(nil)
	}
	r.unsticking.Wait()
	d.criticalPath = r.chainTo(r.last)
	return errors.Join(append(r.errs, r.watch.err(ctx), d.unrestored())...)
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
	total := len(filter(r.items, func(it *item) bool { return it.unrestored == nil }))
	for {
		for changed := r.watch.update(); len(changed) > 0; changed = r.watch.update() {
			for _, it := range changed {
				r.judged(it)
			}
			r.dispatch()
		}
		r.dispatch()
		if r.inFlight == 0 && (r.writing.Err() != nil || r.watch.decided(total)) {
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
	case it == nil, it.unrestored != nil:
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
