package fleet

import (
	"context"
	"fmt"
	"slices"

	"berth.dev/berth/apply"
	"berth.dev/berth/object"
)

// Apply deploys to the clusters in order, up to one that does not pass. Every
// cluster's instances are built and dry-run before the first write, and an error
// from that comes with no results. Each instance gets rules before its own.
func (f *Fleet) Apply(ctx context.Context, rules []object.HealthRules, opts apply.Options) (all []*apply.Result, err error) {
	building, cancel := begin(ctx, &opts)
	defer cancel()
	instances := make([][]object.Instance, len(f.clusters))
	for i, c := range f.clusters {
		if instances[i], err = f.buildForServer(building, c, rules); err != nil {
			return nil, c.wrap(err)
		}
	}
	applyTo := func(i int, opts apply.Options) ([]*apply.Result, error) {
		return f.clusters[i].run(opts, func(conn Connection, opts apply.Options) ([]*apply.Result, error) {
			return conn.Cluster.ApplyBundle(ctx, instances[i], opts)
		})
	}
	// The run on the first cluster validates its own input before it writes.
	for i := 1; i < len(f.clusters) && !opts.DryRun; i++ {
		if _, err := applyTo(i, silentDryRun(opts)); err != nil {
			return nil, err
		}
	}
	for i := range f.clusters {
		results, err := applyTo(i, opts)
		if all = append(all, results...); err != nil || slices.ContainsFunc(results, func(r *apply.Result) bool { return !r.State.Passes() }) {
			return all, err
		}
	}
	return all, nil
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

func (f *Fleet) buildForServer(ctx context.Context, c cluster, rules []object.HealthRules) ([]object.Instance, error) {
	conn, err := c.connect()
	if err != nil {
		return nil, err
	}
	go conn.Cluster.Discover(ctx) //nolint:errcheck // it only overlaps with the build; the apply reports any error
	kubeVersion, err := conn.Cluster.Version(ctx)
	if err != nil {
		return nil, err
	}
	instances, err := f.bundle.Build(ctx, c.Cluster, c.query, kubeVersion)
	for i := range instances {
		instances[i].HealthRules = slices.Concat(rules, instances[i].HealthRules)
	}
	return instances, err
}
