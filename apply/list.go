package apply

import (
	"context"

	"berth.dev/berth/internal/cluster"
	"berth.dev/berth/inventory"
)

// List gives the live state of the instances in a namespace, or in all if it is
// empty. A bundle, if named, keeps only its members. The cost follows the
// number of kinds and namespaces, not of instances or objects.
func (c *Cluster) List(ctx context.Context, namespace, bundle string, opts Options) ([]Summary, error) {
	opts.Wait, opts.OnEvent = false, nil
	looks, err := c.lookAtAll(ctx, false, opts, func(ctx context.Context) ([]inventory.Listed, error) {
		return c.recordsWithTimoni(ctx, namespace, bundle)
	})
	summaries := make([]Summary, len(looks))
	for i, l := range looks {
		result := l.result(l.err)
		summary := Summary{Instance: l.name, Namespace: l.namespace, Bundle: l.record.Bundle, Tool: fieldManager, State: result.State, Error: result.Error}
		if isTimonis(l.record) {
			summary.Tool = timoniTool
		}
		if result.LastRun != nil {
			summary.LastRun = *result.LastRun
		}
		for _, it := range filter(l.items, func(it *item) bool { return !it.entry.Stale }) {
			if summary.Objects++; it.status.Verdict.State.Passes() {
				summary.Passing++
			}
		}
		summaries[i] = summary
	}
	return summaries, err
}

func (c *Cluster) lookAtAll(ctx context.Context, detailed bool, opts Options, find func(context.Context) ([]inventory.Listed, error)) ([]*look, error) {
	ctx, s, end := c.begin(ctx, opts)
	defer end()
	var (
		catalog *cluster.Catalog
		records []inventory.Listed
	)
	err := together(
		func() (err error) {
			catalog, err = c.client.Catalog(ctx)
			return err
		},
		func() (err error) {
			records, err = find(ctx)
			return err
		},
	)
	if err != nil {
		return nil, err
	}
	looks := make([]*look, len(records))
	for i, listed := range records {
		looks[i] = &look{job: s.newJob(OpStatus, listed.Record.Namespace, listed.Record.Name), detailed: detailed, err: listed.Err}
		looks[i].record, looks[i].catalog = listed.Record, catalog
	}
	return looks, each(looks, func(l *look) error {
		if l.err == nil {
			l.err = l.run(ctx)
		}
		return nil
	})
}

func (c *Cluster) records(ctx context.Context, namespace, bundle string) ([]inventory.Listed, error) {
	listed, err := c.store.List(ctx, namespace, bundle)
	return listed, explainRecordError(ctx, namespace, err)
}

// Names returns the names of the instances in a namespace.
func (c *Cluster) Names(ctx context.Context, namespace string) ([]string, error) {
	records, err := c.records(ctx, namespace, "")
	names := make([]string, len(records))
	for i, listed := range records {
		names[i] = listed.Record.Name
	}
	return names, err
}
