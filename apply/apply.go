package apply

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"berth.dev/berth/health"
	"berth.dev/berth/internal/lint"
	"berth.dev/berth/object"
)

// Apply makes the cluster hold an instance, and waits until the gate has its
// answer. The result is never nil. A gate that does not pass is no error: see
// Result.State.
func (c *Cluster) Apply(ctx context.Context, instance object.Instance, opts Options) (*Result, error) {
	results, err := c.applyAll(ctx, []object.Instance{instance}, opts)
	return results[0], err
}

func (c *Cluster) applyAll(ctx context.Context, instances []object.Instance, opts Options) ([]*Result, error) {
	names := make([]string, len(instances))
	for i, instance := range instances {
		names[i] = instance.Name
	}
	timed, s, end := c.begin(ctx, opts, names...)
	defer end()
	members := make([]*member, len(instances))
	for i, instance := range instances {
		members[i] = &member{deploy: s.newDeploy(instance), done: make(chan struct{})}
	}

	err := planAll(timed, members)
	if err == nil && !opts.DryRun {
		executeAll(ctx, timed, members)
	}
	results := make([]*Result, len(members))
	errs := []error{err}
	for i, m := range members {
		if results[i] = m.outcome; m.outcome == nil {
			results[i] = m.unstarted(err)
		} else if m.err != nil {
			errs = append(errs, m.named(len(members), m.err))
		}
	}
	return results, errors.Join(errs...)
}

// member is one instance of a bundle on its way through a run.
type member struct {
	*deploy

	after []*member
	// followsChanges says that one of those is going to change objects.
	followsChanges bool
	done           chan struct{}
	outcome        *Result
	err            error
}

func (m *member) named(among int, err error) error {
	if err == nil || among == 1 || isOutage(err) {
		return err
	}
	return fmt.Errorf("instance %s: %w", m.name, err)
}

// unstarted is the result of an instance that was at most planned.
func (m *member) unstarted(planErr error) *Result {
	if m.err != nil || m.opts.DryRun && planErr == nil {
		return m.result(m.err)
	}
	m.began, m.plan = false, plan{}
	result := m.result(nil)
	result.State, result.Notes = health.Pending, append(result.Notes, "not applied, since the bundle stopped before its turn")
	return result
}

// lookBack notes what the earlier instances are going to change.
func (m *member) lookBack() {
	m.redefined = map[schema.GroupKind]bool{}
	for _, other := range m.earlier() {
		m.followsChanges = m.followsChanges || other.changesObjects()
		for kind, crd := range other.graph.definitions {
			m.redefined[kind] = m.redefined[kind] || crd.action.Changes()
		}
	}
}

func planAll(ctx context.Context, members []*member) error {
	step := func(do func(*member) error) error {
		return each(members, func(m *member) error {
			m.err = do(m)
			return m.named(len(members), m.err)
		})
	}
	if err := errors.Join(linkMembers(members), step(func(m *member) error { return m.WithFurtherMistakes(ctx, m.instance, m.load()) })); err != nil {
		return err
	}
	if err := step(func(m *member) error { return m.survey(ctx) }); err != nil {
		return err
	}
	wanted, err := wantedBy(members)
	if err != nil {
		return err
	}
	referred := referrers{}
	for _, m := range members {
		referred.add(slices.Concat(m.items, m.dormant))
	}
	for _, m := range members {
		m.wanted, m.referrers = wanted, referred
		m.lookBack()
		if m.changesObjects() && !m.opts.DryRun {
			go m.packed() //nolint:errcheck // its error is met where it is needed
		}
	}
	return step(func(m *member) error { return errors.Join(m.checkPostponed(members), m.vet(ctx, m.followsChanges)) })
}

// checkPostponed refuses a kind that is missing from a group which the cluster or
// the bundle does have. Only a whole group may still come from an operator.
func (m *member) checkPostponed(members []*member) error {
	if len(m.postponed) == 0 || !m.followsChanges {
		return nil
	}
	kinds := m.catalog.Kinds()
	for _, other := range members {
		kinds = slices.AppendSeq(kinds, maps.Keys(definedResources(other.instance.Objects)))
	}
	return each(m.postponed, func(obj object.Object) error {
		kind := obj.GroupVersionKind()
		if slices.Contains(kinds, kind) || !slices.ContainsFunc(kinds, func(known schema.GroupVersionKind) bool { return known.Group == kind.Group }) {
			return nil
		}
		return lint.UnknownKind(obj, kinds)
	})
}

func linkMembers(members []*member) error {
	for _, m := range members {
		for _, name := range m.instance.DependsOn {
			i := slices.IndexFunc(members, func(other *member) bool { return other.name == name })
			if i < 0 {
				return fmt.Errorf("instance %s depends on %s, which is not among those applied", m.name, name)
			}
			m.after, m.awaitsOthers = append(m.after, members[i]), true
		}
	}
	before, after := map[*member][]*member{}, map[*member][]*member{}
	for _, m := range members {
		for _, other := range m.after {
			before[m], after[other] = append(before[m], other), append(after[other], m)
		}
	}
	if len(peel(members, before, after)) < len(members) {
		return errors.New("the instances depend on each other in a circle")
	}
	return nil
}

// wantedBy maps the objects in a bundle's inputs to the instances that have them,
// and refuses an object that two instances would take from each other.
func wantedBy(members []*member) (map[object.Ref]string, error) {
	wanted := map[object.Ref]string{}
	var errs []error
	for _, m := range members {
		for _, it := range m.items {
			if other := wanted[it.ref]; other != "" && !m.opts.OverwriteOwnership {
				errs = append(errs, refuse(it.desired, "it is in both the instances %s and %s; leave it to one of them", other, m.name))
			}
			wanted[it.ref] = m.name
		}
	}
	return wanted, errors.Join(errs...)
}
