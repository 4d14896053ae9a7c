package apply

import (
	"cmp"
	"context"
	"slices"

	"berth.dev/berth/apply/internal/journal"
	"berth.dev/berth/apply/internal/outcome"
	"berth.dev/berth/apply/internal/ownership"
	"berth.dev/berth/apply/internal/status"
	"berth.dev/berth/internal/discovery"
	"berth.dev/berth/internal/lists"
	"berth.dev/berth/internal/parallel"
	"berth.dev/berth/inventory"
)

// List gives the live state of the instances in a namespace, or in all if it is
// empty. A bundle, if named, keeps only its members. The cost follows the
// number of kinds and namespaces, not of instances or objects.
func (c *Cluster) List(ctx context.Context, namespace, bundle string, opts Options) ([]Summary, error) {
	opts.Wait, opts.OnEvent = false, nil
	checks, err := c.checkAll(ctx, false, opts, func(ctx context.Context) ([]inventory.Listed, error) {
		return c.recordsWithTimoni(ctx, namespace, bundle)
	})
	return lists.Map(checks, func(one *check) Summary {
		r, record := one.result(), one.op.journal.Record
		summary := Summary{Instance: r.Instance, Namespace: r.Namespace, Bundle: record.Bundle, Tool: ownership.FieldManager, State: r.State, Error: r.Error}
		if status.IsTimonis(record) {
			summary.Tool = status.Timoni
		}
		if r.LastRun != nil {
			summary.LastRun = *r.LastRun
		}
		for _, row := range lists.Filter(one.rows, func(row *outcome.Row) bool { return !row.Entry.Stale }) {
			if summary.Objects++; row.Verdict.State.Passes() {
				summary.Passing++
			}
		}
		return summary
	}), err
}

func (c *Cluster) checkAll(ctx context.Context, detailed bool, opts Options, find func(context.Context) ([]inventory.Listed, error)) ([]*check, error) {
	ctx, s, end := c.begin(ctx, opts)
	defer end()
	var (
		apis    *discovery.APIs
		records []inventory.Listed
	)
	if err := parallel.Do(func() (err error) {
		apis, err = c.client.Discover(ctx)
		return err
	}, func() (err error) {
		records, err = find(ctx)
		return err
	}); err != nil {
		return nil, err
	}
	return parallel.Map(records, func(listed inventory.Listed) (*check, error) {
		one := &check{op: s.newOperation(OpStatus, listed.Record.Namespace, listed.Record.Name), detailed: detailed, err: listed.Err}
		if one.op.journal.Record, one.op.apis = listed.Record, apis; one.err == nil {
			one.run(ctx)
		}
		return one, nil
	})
}

func (c *Cluster) records(ctx context.Context, namespace, bundle string) ([]inventory.Listed, error) {
	listed, err := c.store.List(ctx, namespace, bundle)
	return listed, journal.ExplainError(ctx, namespace, err)
}

// recordsWithTimoni is records with timoni's instances added, unless berth has one of the same name.
func (c *Cluster) recordsWithTimoni(ctx context.Context, namespace, bundle string) ([]inventory.Listed, error) {
	found, err := parallel.Map([]lister{c.records, func(ctx context.Context, namespace, bundle string) ([]inventory.Listed, error) {
		return status.TimoniRecords(ctx, c.client, namespace, "", bundle)
	}}, func(list lister) ([]inventory.Listed, error) { return list(ctx, namespace, bundle) })
	all := slices.Concat(found...)
	slices.SortStableFunc(all, compareNames)
	return slices.CompactFunc(all, func(a, b inventory.Listed) bool { return compareNames(a, b) == 0 }), err
}

func compareNames(a, b inventory.Listed) int {
	return cmp.Or(cmp.Compare(a.Record.Namespace, b.Record.Namespace), cmp.Compare(a.Record.Name, b.Record.Name))
}

// Names returns the names of the instances in a namespace.
func (c *Cluster) Names(ctx context.Context, namespace string) ([]string, error) {
	records, err := c.records(ctx, namespace, "")
	return lists.Map(records, func(listed inventory.Listed) string { return listed.Record.Name }), err
}
