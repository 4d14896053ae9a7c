// Package fleet runs a bundle on the clusters that its runtime selects. All
// clusters share one Options.Timeout, and results, events and errors name theirs.
package fleet

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"berth.dev/berth/apply"
	"berth.dev/berth/bundles/bundle"
)

// Connection is the cluster of one kubeconfig context.
type Connection struct {
	Cluster *apply.Cluster
	// Namespace is the context's. See [Selector] for its use.
	Namespace string
	// WrapError, if set, may add to an error from this cluster, such as the server's address.
	WrapError func(error) error
}

// Fleet is a bundle and its clusters.
type Fleet struct {
	// Parallel is how many clusters of one group [Fleet.Apply] deploys to at once. 0 counts as 1.
	Parallel int

	bundle   *bundle.Bundle
	clusters []cluster
}

// New selects the bundle's clusters, and if kubeContext is set only those with
// that context. connect is called once for a cluster, when it is first needed,
// with its context or with "" if the runtime declares no clusters.
func New(b *bundle.Bundle, kubeContext string, connect func(kubeContext string) (Connection, error)) (*Fleet, error) {
	f := &Fleet{bundle: b}
	var contexts []string
	for _, c := range b.Clusters() {
		contexts = append(contexts, c.KubeContext)
		once := sync.OnceValues(func() (Connection, error) { return connect(c.KubeContext) })
		if c.Name == bundle.DefaultCluster {
			f.clusters = append(f.clusters, cluster{Cluster: c, connect: once})
		} else if kubeContext == "" || c.KubeContext == kubeContext {
			f.clusters = append(f.clusters, cluster{Cluster: c, connect: once, label: c.Name})
		}
	}
	if len(f.clusters) == 0 {
		return nil, fmt.Errorf("no selected cluster of the runtime has the context %q; they have %s", kubeContext, strings.Join(contexts, ", "))
	}
	return f, nil
}

// Len returns the number of clusters, which is at least one.
func (f *Fleet) Len() int { return len(f.clusters) }

// Summary is a bundle as it evaluates for one cluster.
type Summary struct {
	bundle.Summary

	// Cluster is empty if the runtime declares no clusters.
	Cluster string
}

// Vet checks the bundle's files with each cluster's runtime values.
func (f *Fleet) Vet(ctx context.Context) ([]Summary, error) {
	summaries := make([]Summary, len(f.clusters))
	for i, c := range f.clusters {
		summary, err := f.bundle.Vet(ctx, c.Cluster, c.query)
		if err != nil {
			return nil, c.wrap(err)
		}
		summaries[i] = Summary{summary, c.label}
	}
	return summaries, nil
}

// begin fixes the deadline in opts, and returns a context for evaluating the bundle within it.
func begin(ctx context.Context, opts *apply.Options) (context.Context, context.CancelFunc) {
	if opts.Deadline.IsZero() {
		opts.Deadline = time.Now().Add(opts.Timeout)
	}
	return context.WithDeadlineCause(ctx, opts.Deadline, fmt.Errorf("no answer within the timeout of %s", opts.Timeout))
}

// serialized returns options whose callbacks are called one at a time, from whichever cluster.
func serialized(opts apply.Options) apply.Options {
	var mu sync.Mutex
	opts.OnEvent, opts.OnInput = locked(&mu, opts.OnEvent), locked(&mu, opts.OnInput)
	return opts
}

func locked[T any](mu *sync.Mutex, callback func(T)) func(T) {
	if callback == nil {
		return nil
	}
	return func(value T) {
		mu.Lock()
		defer mu.Unlock()
		callback(value)
	}
}

// silentDryRun returns options that make a run check for what it would refuse.
func silentDryRun(opts apply.Options) apply.Options {
	opts.DryRun, opts.OnEvent = true, nil
	return opts
}

type cluster struct {
	bundle.Cluster

	// label is the name, or empty if the runtime declares no clusters.
	label   string
	connect func() (Connection, error)
}

// query answers a query of the runtime.
func (c cluster) query(ctx context.Context, query bundle.Query) (*unstructured.Unstructured, error) {
	conn, err := c.connect()
	if err != nil {
		return nil, err
	}
	kind := schema.FromAPIVersionAndKind(query.APIVersion, query.Kind)
	obj, err := conn.Cluster.Get(ctx, kind, query.Namespace, query.Name)
	if obj == nil && err == nil {
		err = apierrors.NewNotFound(schema.GroupResource{Group: kind.Group, Resource: kind.Kind}, query.Name)
	}
	return obj, err
}

// run connects, calls do, and puts the cluster's name on all that it reports.
func (c cluster) run(opts apply.Options, do func(Connection, apply.Options) ([]*apply.Result, error)) ([]*apply.Result, error) {
	conn, err := c.connect()
	if err != nil {
		return nil, c.wrap(err)
	}
	if onEvent := opts.OnEvent; onEvent != nil {
		opts.OnEvent = func(event apply.Event) {
			event.Cluster = c.label
			onEvent(event)
		}
	}
	results, err := do(conn, opts)
	for _, result := range results {
		for ; result != nil; result = result.Rollback {
			result.Cluster = c.label
		}
	}
	return results, c.wrap(err)
}

func (c cluster) wrap(err error) error {
	if err == nil {
		return nil
	}
	if conn, _ := c.connect(); conn.WrapError != nil {
		err = conn.WrapError(err)
	}
	if c.label == "" {
		return err
	}
	return fmt.Errorf("cluster %s: %w", c.label, err)
}
