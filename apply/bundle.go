package apply

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"berth.dev/berth/inventory"
	"berth.dev/berth/object"
)

// ApplyBundle applies the instances of a bundle, with one result for each. All
// are validated before the first write. Each then runs as soon as those it
// depends on have passed. An instance that has left the bundle is not deleted,
// but named in the notes of the last result.
func (c *Cluster) ApplyBundle(ctx context.Context, instances []object.Instance, opts Options) ([]*Result, error) {
	if len(instances) == 0 {
		return nil, errors.New(`the bundle has no instances; to remove them all, use "berth bundle delete"`)
	}
	var (
		listing  sync.WaitGroup
		recorded []inventory.Listed
	)
	listing.Go(func() {
		timed, cancel := context.WithTimeout(ctx, opts.Timeout)
		defer cancel()
		// A user who may not list Secrets goes without the notes.
		recorded, _ = bundleRecords(timed, c.records, instances[0].Bundle, namespacesOf(instances))
	})
	results, err := c.applyAll(ctx, instances, opts)
	listing.Wait()
	last := results[len(results)-1]
	for _, listed := range recorded {
		record := listed.Record
		if !slices.ContainsFunc(instances, func(i object.Instance) bool { return i.Name == record.Name && i.Namespace == record.Namespace }) {
			last.Notes = append(last.Notes, fmt.Sprintf("instance %s has left the bundle and is still deployed; to remove it: berth delete %[1]s -n %s", record.Name, record.Namespace))
		}
	}
	return results, err
}

func namespacesOf(instances []object.Instance) []string {
	namespaces := make([]string, len(instances))
	for i, instance := range instances {
		namespaces[i] = instance.Namespace
	}
	return namespaces
}

type lister func(ctx context.Context, namespace, bundle string) ([]inventory.Listed, error)

// bundleRecords returns the records of a bundle's instances, oldest first. It
// looks in every namespace or, for a user who may not, in the given ones.
func bundleRecords(ctx context.Context, list lister, bundle string, namespaces []string) ([]inventory.Listed, error) {
	records, err := list(ctx, "", bundle)
	if apierrors.IsForbidden(err) && len(namespaces) > 0 {
		for _, namespace := range slices.Compact(slices.Sorted(slices.Values(namespaces))) {
			var some []inventory.Listed
			if some, err = list(ctx, namespace, bundle); err != nil {
				break
			}
			records = append(records, some...)
		}
	}
	slices.SortStableFunc(records, func(a, b inventory.Listed) int { return a.Record.Created.Compare(b.Record.Created) })
	return records, err
}

func existingBundle(ctx context.Context, list lister, bundle string, namespaces []string) ([]inventory.Listed, error) {
	records, err := bundleRecords(ctx, list, bundle, namespaces)
	if err == nil && len(records) == 0 {
		err = fmt.Errorf(`no instance belongs to the bundle %q; "berth list -A" shows what is deployed`, bundle)
	}
	return records, err
}

// BundleStatus is Status for every recorded instance of a bundle. declared is
// what the caller knows of them, if only a namespace: where to look if the user
// may not list Secrets everywhere.
func (c *Cluster) BundleStatus(ctx context.Context, bundle string, declared []object.Instance, opts Options) ([]*Result, error) {
	looks, err := c.lookAtAll(ctx, true, opts, func(ctx context.Context) ([]inventory.Listed, error) {
		return existingBundle(ctx, c.recordsWithTimoni, bundle, namespacesOf(declared))
	})
	results := make([]*Result, len(looks))
	for i, l := range looks {
		results[i] = l.result(l.err)
	}
	return results, errors.Join(err, each(looks, func(l *look) error { return l.err }))
}

// DeleteBundle deletes every recorded instance of a bundle, and stops at one
// that is not gone. An instance goes before those that it is declared to depend
// on, and otherwise the newest goes first. declared is as for BundleStatus.
func (c *Cluster) DeleteBundle(ctx context.Context, bundle string, declared []object.Instance, opts Options) ([]*Result, error) {
	ctx, _, end := c.begin(ctx, opts)
	defer end()
	records, err := existingBundle(ctx, c.records, bundle, namespacesOf(declared))
	if err != nil {
		return nil, err
	}
	var results []*Result
	for _, listed := range slices.Backward(dependenciesFirst(records, declared)) {
		result, err := c.Delete(ctx, listed.Record.Namespace, listed.Record.Name, opts)
		if results = append(results, result); err != nil || !result.State.Passes() {
			return results, err
		}
	}
	return results, nil
}

// dependenciesFirst moves each record ahead of those that depend on it.
func dependenciesFirst(records []inventory.Listed, declared []object.Instance) []inventory.Listed {
	needs, placed := map[string][]string{}, map[string]bool{}
	for _, instance := range declared {
		needs[instance.Name] = instance.DependsOn
	}
	var (
		ordered []inventory.Listed
		place   func(name string)
	)
	place = func(name string) {
		if placed[name] {
			return
		}
		placed[name] = true
		for _, needed := range needs[name] {
			place(needed)
		}
		for _, listed := range records {
			if listed.Record.Name == name {
				ordered = append(ordered, listed)
			}
		}
	}
	for _, listed := range records {
		place(listed.Record.Name)
	}
	return ordered
}
