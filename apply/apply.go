package apply

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"berth.dev/berth/apply/internal/plan"
	"berth.dev/berth/apply/internal/rollout"
	"berth.dev/berth/health"
	"berth.dev/berth/internal/apierr"
	"berth.dev/berth/internal/lists"
	"berth.dev/berth/internal/parallel"
	"berth.dev/berth/object"
)

// Apply makes the cluster hold an instance, and waits until the gate has its
// answer. The result is never nil. A gate that does not pass is no error: see
// Result.State.
func (c *Cluster) Apply(ctx context.Context, instance object.Instance, opts Options) (*Result, error) {
	results, err := c.applyAll(ctx, []object.Instance{instance}, opts)
	return results[0], err
}

// member is one instance of a bundle on its way through a run.
type member struct {
	deployment *deployment
	// earlier are the instances that it waits for, directly or not.
	earlier []*member
	done    chan struct{}
	result  *Result
	err     error
}

func (c *Cluster) applyAll(ctx context.Context, instances []object.Instance, opts Options) ([]*Result, error) {
	timed, s, end := c.begin(ctx, opts, lists.Map(instances, func(i object.Instance) string { return i.Name })...)
	defer end()
	kind := OpApply
	if opts.DryRun && opts.Diff {
		kind = OpDiff
	}
	members := lists.Map(instances, func(i object.Instance) *member {
		d := &deployment{op: s.newOperation(kind, i.Namespace, i.Name), instance: i, awaitsOthers: len(i.DependsOn) > 0}
		return &member{deployment: d, done: make(chan struct{})}
	})
	dependencies, err := plan.Dependencies(instances)
	for i, indexes := range dependencies {
		members[i].earlier = lists.Map(indexes, func(j int) *member { return members[j] })
	}
	if err = planAll(timed, members, err); err == nil {
		err = reviewAll(members, opts)
	}
	if err == nil && !opts.DryRun {
		executeAll(ctx, timed, members)
	}
	errs := []error{err}
	results := lists.Map(members, func(m *member) *Result {
		switch {
		case m.result != nil:
			errs = append(errs, m.named(len(members)))
			return m.result
		case m.err != nil || opts.DryRun && err == nil:
			return m.deployment.result(m.err)
		}
		m.deployment.plan, m.deployment.outcome = nil, nil
		r := m.deployment.result(nil)
		r.State, r.Notes = health.Pending, append(r.Notes, "not applied, since the bundle stopped before its turn")
		return r
	})
	return results, errors.Join(errs...)
}

// named returns the member's error, with its name if there are others.
func (m *member) named(among int) error {
	if m.err == nil || among == 1 || apierr.IsOutage(m.err) {
		return m.err
	}
	return fmt.Errorf("instance %s: %w", m.deployment.instance.Name, m.err)
}

// planAll validates every instance before any is written. err is one that is known already.
func planAll(ctx context.Context, members []*member, err error) error {
	forAll := func(do func(*deployment) error) error {
		return parallel.Each(members, func(m *member) error {
			m.err = do(m.deployment)
			return m.named(len(members))
		})
	}
	if err := errors.Join(err, forAll(func(d *deployment) error {
		return d.op.session.cluster.WithValidationErrors(ctx, d.instance, d.load())
	})); err != nil {
		return err
	}
	if err := forAll(func(d *deployment) error { return d.draft(ctx) }); err != nil {
		return err
	}
	planOf := func(m *member) *plan.Plan { return m.deployment.plan }
	drafts := lists.Map(members, planOf)
	shared, err := plan.Share(drafts...)
	if first := members[0].deployment.op; err == nil {
		err = shared.AddRest(drafts, first.session.opts.RestOfBundle, first.apis)
	}
	if err != nil {
		return err
	}
	for _, m := range members {
		m.deployment.shared, m.deployment.plan = shared, planOf(m).In(shared, lists.Map(m.earlier, planOf))
	}
	return forAll(func(d *deployment) error {
		return errors.Join(d.plan.CheckPostponed(d.op.apis, drafts), d.validate(ctx))
	})
}

// executeAll runs each plan once those before it have passed. untimed is the
// caller's context, on which a rollback gets a timeout of its own.
func executeAll(untimed, ctx context.Context, members []*member) {
	// A prune counts too: it may take away what a later instance rests on.
	writes, followsWrites := map[*member]bool{}, map[*member]bool{}
	for _, m := range members {
		writes[m] = m.deployment.plan.NeedsRevision()
	}
	for _, m := range members {
		if followsWrites[m] = slices.ContainsFunc(m.earlier, func(other *member) bool { return writes[other] }); followsWrites[m] {
			// Its turn may be minutes away, and it must not then go by what it saw now.
			m.deployment.reader.FollowAll()
			m.deployment.outdated = m.deployment.instance.Rebuild != nil
		}
	}
	var stopped atomic.Bool
	var running sync.WaitGroup
	for _, m := range members {
		running.Go(func() {
			defer close(m.done)
			if !followsWrites[m] && !writes[m] {
				m.checkAhead(ctx)
			} else if m.awaitTurn(); !stopped.Load() || len(m.earlier) == 0 {
				m.err = m.deployment.execute(ctx)
				m.result = m.deployment.result(m.err)
			}
			if m.result != nil && !m.passed() {
				stopped.Store(true)
				m.result.Rollback, m.err = m.deployment.rollBackAfter(untimed, m.result, m.err)
			}
		})
	}
	running.Wait()
}

// checkAhead judges an instance with nothing to write, after others with nothing,
// without waiting for them. If one of them does not pass, its turn never came.
func (m *member) checkAhead(ctx context.Context) {
	ctx, halt := context.WithCancelCause(ctx)
	defer halt(nil)
	var checking sync.WaitGroup
	checking.Go(func() {
		m.err = m.deployment.check(ctx)
		m.result = m.deployment.result(m.err)
	})
	m.awaitTurn()
	blocked := slices.ContainsFunc(m.earlier, func(other *member) bool { return !other.passed() })
	if blocked {
		halt(rollout.ErrHalted)
	}
	if checking.Wait(); blocked {
		m.result, m.err = nil, nil
	}
}

func (m *member) passed() bool { return m.err == nil && m.result != nil && m.result.State.Passes() }

func (m *member) awaitTurn() {
	for _, other := range m.earlier {
		<-other.done
	}
}
