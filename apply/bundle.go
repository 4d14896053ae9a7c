package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"berth.dev/berth/apply/internal/order"
	"berth.dev/berth/apply/internal/read"
	"berth.dev/berth/internal/lists"
	"berth.dev/berth/internal/nearest"
	"berth.dev/berth/internal/parallel"
	"berth.dev/berth/inventory"
	"berth.dev/berth/object"
)

// ApplyBundle applies the instances of a bundle, with one result for each. All
// are validated before the first write. Each then runs as soon as those it
// depends on have passed. An instance that has left the bundle is not deleted,
// but named in the notes of the last result if it is in one of the others' namespaces.
func (c *Cluster) ApplyBundle(ctx context.Context, instances []object.Instance, opts Options) ([]*Result, error) {
	if len(instances) == 0 {
		return nil, errors.New(`the bundle has no instances; to remove them all, use "berth bundle delete"`)
	}
	if opts.RestOfBundle != nil {
		return c.applyAll(ctx, instances, opts)
	}
	var (
		listing  sync.WaitGroup
		recorded []inventory.Listed
	)
	listing.Go(func() {
		timed, _, end := c.begin(ctx, opts)
		defer end()
		// A user who may not list Secrets goes without the notes.
		recorded, _ = BundleSelector{Name: instances[0].Bundle, Instances: instances}.find(timed, c.records)
	})
	results, err := c.applyAll(ctx, instances, opts)
	listing.Wait()
	last := results[len(results)-1]
	for _, listed := range recorded {
		if record := listed.Record; !slices.ContainsFunc(instances, func(i object.Instance) bool { return i.Name == record.Name }) {
			last.Notes = append(last.Notes, fmt.Sprintf("instance %s has left the bundle and is still deployed; to remove it: berth delete %[1]s -n %s", record.Name, record.Namespace))
		}
	}
	return results, err
}

// BundleSelector chooses among the deployed instances of a bundle, which may
// have been applied to several namespaces of one cluster. With only a Name it
// selects all of them, unless that is ambiguous: see [AmbiguousBundleError].
type BundleSelector struct {
	Name string
	// Namespace, if set, is the only one that is selected.
	Namespace string
	// Instances are as the bundle's files declare them, and only their namespaces
	// are selected. Only Name, Namespace and DependsOn are read.
	Instances []object.Instance
	// Only, if set, names the instances to select. Each must be deployed.
	Only []string
}

// AmbiguousBundleError says that a bundle which was selected by name alone is deployed more than once.
type AmbiguousBundleError struct {
	Bundle, Instance string
	Namespaces       []string
}

func (e *AmbiguousBundleError) Error() string {
	return fmt.Sprintf("instance %s of the bundle %q is deployed in the namespaces %s; choose one with -n, or pass the bundle's files with -f",
		e.Instance, e.Bundle, strings.Join(e.Namespaces, ", "))
}

type lister func(ctx context.Context, namespace, bundle string) ([]inventory.Listed, error)

// find returns the inventories of the selected instances, oldest first.
func (s BundleSelector) find(ctx context.Context, list lister) ([]inventory.Listed, error) {
	namespaces := s.namespaces()
	found, err := read.InventoriesIn(ctx, list, namespaces, s.Name)
	if err != nil {
		return nil, err
	}
	// An instance that the files put into another namespace belongs to another copy of the bundle.
	found = slices.DeleteFunc(found, func(listed inventory.Listed) bool {
		return slices.ContainsFunc(s.Instances, func(i object.Instance) bool {
			return i.Name == listed.Record.Name && i.Namespace != listed.Record.Namespace
		})
	})
	if len(found) == 0 {
		where := ""
		if s.Namespace != "" || len(s.Instances) > 0 {
			where = " in namespace " + cmp.Or(s.Namespace, strings.Join(namespaces, ", "))
		}
		return nil, fmt.Errorf(`no instance%s belongs to the bundle %q; "berth list -A" shows what is deployed`, where, s.Name)
	}
	if found, err = s.keepOnly(found); err != nil {
		return nil, err
	}
	slices.SortFunc(found, func(a, b inventory.Listed) int {
		return cmp.Or(a.Record.Created.Compare(b.Record.Created), compareNames(a, b))
	})
	if err := s.checkUnambiguous(found); err != nil {
		return nil, err
	}
	return found, nil
}

func (s BundleSelector) keepOnly(found []inventory.Listed) ([]inventory.Listed, error) {
	deployed := lists.Map(found, func(listed inventory.Listed) string { return listed.Record.Name })
	for _, name := range s.Only {
		if !slices.Contains(deployed, name) {
			return nil, fmt.Errorf("the bundle %q has no deployed instance %q%s", s.Name, name, nearest.Hint(name, deployed))
		}
	}
	return lists.Filter(found, func(listed inventory.Listed) bool {
		return len(s.Only) == 0 || slices.Contains(s.Only, listed.Record.Name)
	}), nil
}

// namespaces returns where to list, with "" for the whole cluster.
func (s BundleSelector) namespaces() []string {
	if len(s.Instances) == 0 {
		return []string{s.Namespace}
	}
	var namespaces []string
	for _, instance := range s.Instances {
		if instance.Namespace != "" && (s.Namespace == "" || s.Namespace == instance.Namespace) {
			namespaces = append(namespaces, instance.Namespace)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(namespaces)))
}

func (s BundleSelector) checkUnambiguous(found []inventory.Listed) error {
	namespaces := map[string][]string{}
	for _, listed := range found {
		namespaces[listed.Record.Name] = append(namespaces[listed.Record.Name], listed.Record.Namespace)
	}
	for _, listed := range found {
		if in := namespaces[listed.Record.Name]; len(in) > 1 {
			return &AmbiguousBundleError{Bundle: s.Name, Instance: listed.Record.Name, Namespaces: slices.Sorted(slices.Values(in))}
		}
	}
	return nil
}

// BundleStatus is Status for the selected instances of a bundle.
func (c *Cluster) BundleStatus(ctx context.Context, selector BundleSelector, opts Options) ([]*Result, error) {
	checks, err := c.checkAll(ctx, true, opts, func(ctx context.Context) ([]inventory.Listed, error) {
		return selector.find(ctx, c.recordsWithTimoni)
	})
	return lists.Map(checks, (*check).result), errors.Join(err, parallel.Join(lists.Map(checks, func(c *check) error { return c.err })...))
}

// DeleteBundle deletes the selected instances of a bundle, and stops at one
// that is not gone. An instance goes before those that it is declared to depend
// on, and otherwise the newest goes first.
func (c *Cluster) DeleteBundle(ctx context.Context, selector BundleSelector, opts Options) ([]*Result, error) {
	ctx, _, end := c.begin(ctx, opts)
	defer end()
	records, err := selector.find(ctx, c.records)
	if err != nil {
		return nil, err
	}
	var results []*Result
	for _, listed := range slices.Backward(order.DependenciesFirst(records, selector.Instances)) {
		result, err := c.Delete(ctx, listed.Record.Namespace, listed.Record.Name, opts)
		if results = append(results, result); err != nil || !result.State.Passes() {
			return results, err
		}
	}
	return results, nil
}
