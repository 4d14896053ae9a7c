package fleet

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"berth.dev/berth/apply"
	"berth.dev/berth/apply/result"
	"berth.dev/berth/bundles/bundle"
	"berth.dev/berth/health"
	"berth.dev/berth/internal/lists"
	"berth.dev/berth/object"
)

// Apply deploys to the clusters in order, and starts no further one once one has not
// passed. Every cluster's instances are built and dry-run before the first write, and an
// error from that comes with no results. Each instance gets rules before its own.
// Options.ExpectPlan is the digest of all clusters' results: see [result.PlanOf].
func (f *Fleet) Apply(ctx context.Context, rules []object.HealthRules, opts apply.Options) ([]*apply.Result, error) {
	building, cancel := begin(ctx, &opts)
	defer cancel()
	opts = serialized(opts)
	targets := lists.Map(f.clusters, func(c cluster) *target { return &target{cluster: c, opts: opts} })
	if err := f.forEach(targets, false, func(t *target) (err error) {
		if len(f.bundle.Only()) > 0 {
			t.opts.RestOfBundle = func() ([]object.Instance, error) { return buildForServer(building, f.bundle.Rest(), t.cluster, nil) }
		}
		t.instances, err = buildForServer(building, f.bundle, t.cluster, rules)
		return t.wrap(err)
	}); err != nil {
		return nil, err
	}
	if err := f.validate(ctx, targets, opts); err != nil {
		return nil, err
	}
	err := f.forEach(targets, !opts.DryRun, func(t *target) (err error) {
		t.results, err = t.apply(ctx, t.opts)
		return err
	})
	var all []*apply.Result
	for _, t := range targets {
		if all = append(all, t.results...); t.results == nil && !opts.DryRun {
			all = append(all, t.notApplied()...)
		}
	}
	return all, err
}

// target is a cluster on its way through an apply.
type target struct {
	cluster

	instances []object.Instance
	opts      apply.Options
	// results is nil until the cluster has had its turn.
	results []*apply.Result
}

func (t *target) apply(ctx context.Context, opts apply.Options) ([]*apply.Result, error) {
	return t.run(opts, func(conn Connection, opts apply.Options) ([]*apply.Result, error) {
		return conn.Cluster.ApplyBundle(ctx, t.instances, opts)
	})
}

func (t *target) notApplied() []*apply.Result {
	return lists.Map(t.instances, func(i object.Instance) *apply.Result {
		return &apply.Result{
			Instance: i.Name, Namespace: i.Namespace, Bundle: i.Bundle, Cluster: t.label, Operation: apply.OpApply, State: health.Pending,
			Notes: []string{"not applied, since the bundle stopped before this cluster's turn"},
		}
	})
}

// validate dry-runs on several clusters, and gives each its part of the expected plan.
func (f *Fleet) validate(ctx context.Context, targets []*target, opts apply.Options) error {
	reviews := opts.ExpectPlan != ""
	if len(targets) == 1 || opts.DryRun && !reviews {
		return nil
	}
	if f.Parallel <= 1 && !reviews {
		// The run on the first cluster validates its own input before it writes.
		targets = targets[1:]
	}
	tried := lists.Map(targets, func(t *target) *target { return new(*t) })
	err := f.forEach(tried, false, func(t *target) (err error) {
		dry := silentDryRun(t.opts)
		dry.ExpectPlan, dry.Diff = "", reviews
		t.results, err = t.apply(ctx, dry)
		return err
	})
	var all []*apply.Result
	for i, t := range tried {
		all, targets[i].opts.ExpectPlan = append(all, t.results...), result.PlanOf(t.results)
	}
	if err == nil && result.PlanOf(all) != opts.ExpectPlan {
		return fmt.Errorf("%w: the input, the flags, the choice of clusters or one of them have changed, so review a new diff and pass its plan", result.ErrPlanChanged)
	}
	return err
}

// forEach calls do for the targets in order, for up to Parallel at once, and for no further
// one after an error or a result that does not pass. With byGroup, a target also waits
// for those before it that are of another group.
func (f *Fleet) forEach(targets []*target, byGroup bool, do func(*target) error) error {
	var (
		errs    = make([]error, len(targets))
		ended   = make(chan int)
		running int
		stopped bool
	)
	awaitOne := func() {
		i := <-ended
		running--
		stopped = stopped || errs[i] != nil || slices.ContainsFunc(targets[i].results, func(r *apply.Result) bool { return !r.State.Passes() })
	}
	for i, t := range targets {
		for running >= max(f.Parallel, 1) || running > 0 && byGroup && t.Group != targets[i-1].Group {
			awaitOne()
		}
		if stopped {
			break
		}
		running++
		go func() {
			errs[i] = do(t)
			ended <- i
		}()
	}
	for running > 0 {
		awaitOne()
	}
	return errors.Join(errs...)
}

// Build returns the instances for a fleet of one cluster, which is asked only the runtime's queries.
func (f *Fleet) Build(ctx context.Context) ([]object.Instance, error) {
	if len(f.clusters) > 1 {
		return nil, fmt.Errorf("a build is for one cluster, and %d are selected", len(f.clusters))
	}
	c := f.clusters[0]
	instances, err := f.bundle.Build(ctx, c.Cluster, c.query, "")
	return instances, c.wrap(err)
}

func buildForServer(ctx context.Context, b *bundle.Bundle, c cluster, rules []object.HealthRules) ([]object.Instance, error) {
	conn, err := c.connect()
	if err != nil {
		return nil, err
	}
	go conn.Cluster.Discover(ctx) //nolint:errcheck // it only overlaps with the build; the apply reports any error
	kubeVersion, err := conn.Cluster.Version(ctx)
	if err != nil {
		return nil, err
	}
	instances, err := b.BuildFor(ctx, c.Cluster, c.query, kubeVersion, conn.Cluster.ForSources())
	for i := range instances {
		instances[i].HealthRules = slices.Concat(rules, instances[i].HealthRules)
	}
	return instances, err
}
