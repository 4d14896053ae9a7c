// Package rollout writes a plan's objects, each as soon as its edges allow, and waits for them.
package rollout

import (
	"context"
	"errors"
	"sync"
	"time"

	"berth.dev/berth/apply/internal/order"
	"berth.dev/berth/apply/internal/outcome"
	"berth.dev/berth/apply/internal/plan"
	"berth.dev/berth/apply/internal/read"
	"berth.dev/berth/apply/internal/wait"
	"berth.dev/berth/apply/internal/write"
	"berth.dev/berth/apply/result"
	"berth.dev/berth/health"
	"berth.dev/berth/internal/apierr"
	"berth.dev/berth/internal/gate"
	"berth.dev/berth/internal/parallel"
	"berth.dev/berth/object"
)

// ErrHalted ends the writes that are queued when an object fails.
var ErrHalted = errors.New("stopped after a failure")

// Config is what a rollout works with.
type Config struct {
	Reader *read.Reader
	Wait   wait.Config
	// Writer is nil for a plan that changes nothing, which takes no lock.
	Writer *write.Writer
	// Revision is the number of the run.
	Revision int
}

// rollout is owned by the goroutine that calls Run.
type rollout struct {
	Config

	plan  *plan.Plan
	watch *wait.Watch
	// writing ends, with ErrHalted, when nothing further is to be written.
	writing context.Context //nolint:containedctx // shared by the writes that run starts
	halt    context.CancelCauseFunc

	tasks    map[*order.Node]*task
	queue    []*task
	inFlight int
	// unwritten counts those of the changes that have not been confirmed.
	unwritten, changes int
	written            chan writeResult
	warm               chan *task
	errs               []error
	// background waits for the deletion of pods that hold StatefulSets up.
	background sync.WaitGroup
	// last passed the gate most recently.
	last *task
}

// task is the progress of a node. That of a barrier has no step and no row.
type task struct {
	node *order.Node
	step *plan.Step
	row  *outcome.Row

	blockers int
	reached  [order.Milestones]bool
	// releasedBy is the task that this one waited for last.
	releasedBy *task
}

type writeResult struct {
	task *task
	step plan.Step
	err  error
}

// Run fills in the rows, which are those of the plan's steps, and returns the critical path.
func Run(ctx context.Context, config Config, p *plan.Plan, rows []*outcome.Row) ([]object.Ref, error) {
	r := &rollout{
		Config: config, plan: p, tasks: make(map[*order.Node]*task, len(p.Graph.Nodes)),
		written: make(chan writeResult, parallel.Max), warm: make(chan *task, len(p.Steps)),
	}
	r.watch = wait.New(ctx, r.waitConfig())
	defer r.watch.Close()
	r.writing, r.halt = context.WithCancelCause(ctx)
	defer r.halt(nil)

	r.run(ctx, r.start(rows))
	r.finish(ctx)
	if p.Options.Wait {
		r.halt(nil)
	}
	r.background.Wait()
	return r.criticalPath(), errors.Join(parallel.Join(r.errs...), r.watch.Err(ctx), p.Unrestored())
}

// start returns how many objects are to pass the gate.
func (r *rollout) start(rows []*outcome.Row) (total int) {
	for i, node := range r.plan.Graph.Nodes {
		t := &task{node: node, blockers: len(node.Needs)}
		if r.tasks[node] = t; node.Object == nil {
			continue
		}
		if t.step, t.row = &r.plan.Steps[i], rows[i]; t.step.HasWork() {
			r.unwritten++
		}
		if t.step.Unrestored == nil {
			total++
		}
	}
	phase := result.Applying
	if r.changes = r.unwritten; r.changes == 0 {
		phase = result.Waiting
	}
	r.Wait.Reporter.Phase(phase, len(rows))
	for _, node := range r.plan.Graph.Nodes {
		if len(node.Needs) == 0 {
			r.release(r.tasks[node])
		}
	}
	return total
}

func (r *rollout) run(ctx context.Context, total int) {
	for {
		for changed := r.watch.Update(nil); len(changed) > 0; changed = r.watch.Update(nil) {
			for _, row := range changed {
				r.judged(r.taskOf(row.Ref))
			}
			r.dispatch()
		}
		r.dispatch()
		if r.inFlight == 0 && (r.writing.Err() != nil || r.watch.Decided(total)) {
			return
		}
		done := r.writing.Done()
		if r.writing.Err() != nil {
			done = nil
		}
		select {
		case w := <-r.written:
			r.confirm(ctx, w)
		case t := <-r.warm:
			r.reach(t, order.WarmedUp)
		case <-r.watch.Wake():
		case <-r.watch.Tick():
			r.watch.FollowAll()
		case <-done:
		}
	}
}

func (r *rollout) taskOf(ref object.Ref) *task { return r.tasks[r.plan.Graph.ByRef[ref]] }

// release lets a task go ahead.
func (r *rollout) release(t *task) {
	switch s := t.step; {
	case s == nil, s.Unrestored != nil:
		r.reach(t, order.Ready)
	case (s.Action == result.Created || s.Action == result.Recreated) && health.HasOneChance(s.Object.Kind()):
		r.watch.Add(t.row, gate.Target{Ref: s.Ref(), Desired: s.Object.Unstructured, Unwritten: true, Timeout: s.Object.Policy.Timeout})
	case s.HasWork():
		r.queue = append(r.queue, t)
	default:
		r.enter(t)
	}
}

// reach notes a milestone of a task, which implies those before it.
func (r *rollout) reach(t *task, upTo order.Milestone) {
	for m := order.Exists; m <= upTo; m++ {
		if t.reached[m] {
			continue
		}
		t.reached[m] = true
		for _, node := range t.node.AwaitedBy[m] {
			waiting := r.tasks[node]
			if waiting.blockers--; waiting.blockers == 0 {
				waiting.releasedBy = t
				r.release(waiting)
			}
		}
	}
}

func (r *rollout) dispatch() {
	for len(r.queue) > 0 && r.inFlight < parallel.Max && r.writing.Err() == nil {
		t := r.queue[0]
		r.queue = r.queue[1:]
		r.inFlight++
		go func(s plan.Step) {
			s, err := r.Writer.Step(r.writing, r.plan, s, r.Revision)
			r.written <- writeResult{task: t, step: s, err: err}
		}(*t.step)
	}
}

func (r *rollout) confirm(ctx context.Context, w writeResult) {
	r.inFlight--
	t, row := w.task, w.task.row
	t.step, *row = &w.step, *w.step.Row()
	switch {
	case w.err == nil:
		if r.unwritten--; r.unwritten == 0 {
			r.Wait.Reporter.Phase(result.Waiting, len(r.plan.Steps))
		}
		row.Written = time.Now()
		r.enter(t)
	case r.writing.Err() != nil && (errors.Is(w.err, context.Cause(r.writing)) || errors.Is(w.err, context.Canceled)):
		// A library may report the halt without its cause, which must not pass for the user's interrupt.
		if apierr.IsWebhookDown(w.err) || errors.As(w.err, new(*read.FinalizersError)) {
			row.SetVerdict(health.Pending, "NotApplied", outcome.FirstLine(w.err))
		}
	default:
		err := r.Writer.Diagnoser.Explain(ctx, r.plan, w.step, w.err)
		r.errs, row.Leaves = append(r.errs, err), errors.As(w.err, new(*write.NotOursError))
		row.SetVerdict(health.Failed, "NotApplied", outcome.FirstLine(err))
		r.halt(ErrHalted)
	}
}
