package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"berth.dev/berth/apply"
	"berth.dev/berth/object"
)

// Selector chooses deployed instances. The zero value selects those in the
// namespaces that the bundle's files resolve to on each cluster.
type Selector struct {
	// Name selects a bundle without reading its files: in every namespace or,
	// for a user who may not list Secrets there, in that of the [Connection].
	Name string
	// Namespace, if set, is the only one that is selected.
	Namespace string
}

// Status reads all clusters at once, so that waiting for one does not use up
// the time of the others. Events are still delivered one at a time.
func (f *Fleet) Status(ctx context.Context, selector Selector, opts apply.Options) ([]*apply.Result, error) {
	status, err := f.prepare(ctx, (*apply.Cluster).BundleStatus, selector, &opts)
	if err != nil {
		return nil, err
	}
	opts = serialized(opts)
	results, errs := make([][]*apply.Result, len(f.clusters)), make([]error, len(f.clusters))
	var running sync.WaitGroup
	for i := range f.clusters {
		running.Go(func() { results[i], errs[i] = status(i, opts) })
	}
	running.Wait()
	return slices.Concat(results...), errors.Join(errs...)
}

// Delete goes through the clusters in order. It goes on after an error, so that
// a second delete finishes what a first one left.
func (f *Fleet) Delete(ctx context.Context, selector Selector, opts apply.Options) ([]*apply.Result, error) {
	deleteFrom, err := f.prepare(ctx, (*apply.Cluster).DeleteBundle, selector, &opts)
	if err != nil {
		return nil, err
	}
	// A refusal on any cluster must come before the first deletion.
	for i := 0; i < len(f.clusters) && len(f.clusters) > 1 && !opts.DryRun; i++ {
		if _, err := deleteFrom(i, silentDryRun(opts)); errors.As(err, new(*apply.AmbiguousBundleError)) {
			return nil, err
		}
	}
	results, errs := make([][]*apply.Result, len(f.clusters)), make([]error, len(f.clusters))
	for i := range f.clusters {
		results[i], errs[i] = deleteFrom(i, opts)
	}
	return slices.Concat(results...), errors.Join(errs...)
}

type operation func(*apply.Cluster, context.Context, apply.BundleSelector, apply.Options) ([]*apply.Result, error)

// prepare resolves the selector for every cluster, and returns a function that runs op on the i-th.
func (f *Fleet) prepare(ctx context.Context, op operation, selector Selector, opts *apply.Options) (run func(i int, opts apply.Options) ([]*apply.Result, error), err error) {
	evaluating, cancel := begin(ctx, opts)
	defer cancel()
	resolved := make([]apply.BundleSelector, len(f.clusters))
	for i, c := range f.clusters {
		if resolved[i], err = f.resolve(evaluating, c, selector); err != nil {
			return nil, c.wrap(err)
		}
		resolved[i].Only = f.bundle.Only()
	}
	return func(i int, opts apply.Options) ([]*apply.Result, error) {
		return f.clusters[i].run(opts, func(conn Connection, opts apply.Options) ([]*apply.Result, error) {
			results, err := op(conn.Cluster, ctx, resolved[i], opts)
			if len(results) == 0 && apierrors.IsForbidden(err) && selector.Name != "" && selector.Namespace == "" {
				return op(conn.Cluster, ctx, apply.BundleSelector{Name: selector.Name, Namespace: conn.Namespace, Only: resolved[i].Only}, opts)
			}
			return results, err
		})
	}, nil
}

func (f *Fleet) resolve(ctx context.Context, c cluster, selector Selector) (none apply.BundleSelector, _ error) {
	if selector.Name != "" {
		return apply.BundleSelector{Name: selector.Name, Namespace: selector.Namespace}, nil
	}
	summary, err := f.bundle.Outline(ctx)
	if err != nil {
		return none, err
	}
	unknown := slices.IndexFunc(summary.Instances, func(i object.Instance) bool { return i.Namespace == "" })
	if unknown >= 0 || len(summary.Instances) == 0 {
		// The cluster's runtime values may give the namespaces that the files alone do not.
		switch vetted, err := f.bundle.Vet(ctx, c.Cluster, c.query); {
		case err == nil && len(vetted.Instances) > 0:
			summary = vetted
		case selector.Namespace != "":
		case unknown >= 0:
			return none, fmt.Errorf("the namespace of instance %s is not known; give the runtime values, or the namespace with -n: %w", summary.Instances[unknown].Name, err)
		default:
			return none, errors.Join(errors.New("the files name no namespace; give it with -n, or give the bundle's name in place of -f"), err)
		}
	}
	for i := range summary.Instances {
		summary.Instances[i].Namespace = cmp.Or(summary.Instances[i].Namespace, selector.Namespace)
	}
	return apply.BundleSelector{Name: summary.Name, Namespace: selector.Namespace, Instances: summary.Instances}, nil
}
