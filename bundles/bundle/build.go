package bundle

import (
	"context"
	"errors"
	"slices"
	"sync"

	"berth.dev/berth/bundles"
	"berth.dev/berth/bundles/internal/cueval"
	"berth.dev/berth/internal/cuelimit"
	"berth.dev/berth/internal/lint/errlist"
	"berth.dev/berth/object"
)

// Build returns every instance for a cluster in CUE's field order, or the
// errors of all of them. DependsOn is as declared if any instance declares it;
// otherwise each instance depends on the one before it. An empty kubeVersion is
// for a build with no cluster.
func (b *Bundle) Build(ctx context.Context, cluster Cluster, read Reader, kubeVersion string) ([]object.Instance, error) {
	return b.BuildFor(ctx, cluster, read, kubeVersion, nil)
}

// BuildFor is [Bundle.Build] for instances that are to be deployed: their charts
// are rendered for live, and keep the values that they drew there before.
func (b *Bundle) BuildFor(ctx context.Context, cluster Cluster, read Reader, kubeVersion string, live object.Cluster) ([]object.Instance, error) {
	resolved, err := b.resolve(ctx, cluster, read)
	if err == nil {
		resolved.instances, err = b.selected(resolved.instances)
	}
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	loader := bundles.NewLoader()
	defer loader.Close()
	shared := bundles.Request{Cluster: live, Registry: b.options.Registry, KubeVersion: func(context.Context) (string, error) { return kubeVersion, nil }}
	instances, errs := make([]object.Instance, len(resolved.instances)), make([]error, len(resolved.instances))
	builds := map[string]*underway{}
	for i, declared := range resolved.instances {
		builds[declared.Name] = &underway{instance: &instances[i], done: make(chan struct{})}
	}
	var building sync.WaitGroup
	for i, declared := range resolved.instances {
		building.Go(func() {
			defer close(builds[declared.Name].done)
			request := shared
			if declared.Source.Kind == object.Chart {
				request.APIVersions = awaitAPIs(declared, builds)
			}
			request.Name, request.Namespace, request.Source = declared.Name, declared.Namespace, declared.source
			request.Secrets = slices.DeleteFunc(slices.Clone(resolved.secrets), func(secret string) bool { return slices.Contains(declared.othersSecrets, secret) })
			instances[i], errs[i] = loader.Load(ctx, request)
			instances[i].Bundle, instances[i].DependsOn = declared.Bundle, declared.DependsOn
			if errors.Is(errs[i], cuelimit.ErrLimit) {
				stop(declared.annotate(errs[i]))
			}
		})
	}
	building.Wait()
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
	if err := joinErrors(resolved.instances, errs); err != nil {
		return nil, err
	}
	return instances, nil
}

// joinErrors joins the instances' errors. An error in a module is reported once,
// however many instances it has.
func joinErrors(instances []instanceSpec, errs []error) error {
	var distinct []error
	seen := map[string]bool{}
	for i, err := range errs {
		if err != nil && !seen[err.Error()] {
			seen[err.Error()] = true
			distinct = append(distinct, instances[i].annotate(err))
		}
	}
	return errors.Join(distinct...)
}

// annotate names the instance in each of the errors joined in err.
func (m instanceSpec) annotate(err error) error {
	var errs []error
	for _, one := range errlist.Split(err) {
		origin := m.origin
		if placed, ok := one.(*object.InputError); ok { //nolint:errorlint // a wrapped error keeps its wrapper's text
			origin, one = placed.Origin, placed.Err
		}
		errs = append(errs, cueval.Errorf(origin, "instance %s: %w", m.Name, one))
	}
	return errors.Join(errs...)
}
