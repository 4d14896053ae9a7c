package apply

import (
	"cmp"
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"

	"berth.dev/berth/internal/cluster"
	"berth.dev/berth/inventory"
	"berth.dev/berth/inventory/foreign"
)

const (
	timoniTool = "timoni"
	// timoniSelector picks the objects of all of timoni's instances.
	timoniSelector = "instance.timoni.sh/name"
)

// readTimoni returns timoni's record of an instance, or nil.
func (c *Cluster) readTimoni(ctx context.Context, namespace, name string) (*foreign.TimoniInstance, error) {
	secret, err := c.client.Get(ctx, cluster.Secrets, namespace, foreign.TimoniSecretName(name))
	if apierrors.IsForbidden(err) {
		err = nil
	}
	if secret == nil {
		return nil, err
	}
	return foreign.ReadTimoni(secret)
}

// timoniRecord presents timoni's record as one of berth's, for reading only.
func timoniRecord(instance *foreign.TimoniInstance) *inventory.Record {
	revision := inventory.Revision{
		Outcome: inventory.Unverified, Source: instance.Source, Message: instance.Unfinished,
		Actor: inventory.Actor{Name: timoniTool}, Started: instance.Time, Finished: instance.Time,
	}
	record := &inventory.Record{
		Name: instance.App.Name, Namespace: instance.App.Namespace, Bundle: instance.Bundle,
		Created: instance.Time, Revisions: []inventory.Revision{revision},
	}
	for _, member := range instance.Members {
		// timoni keeps no hash; any value says that the object was applied.
		record.Contents.Entries = append(record.Contents.Entries, inventory.Entry{Ref: member.Ref, Version: member.Version, Desired: timoniTool})
	}
	return record
}

// isTimonis reports whether a record came from timoniRecord.
func isTimonis(record *inventory.Record) bool { return !record.Exists() && record.Latest() != nil }

// recordsWithTimoni is records with timoni's instances added, unless berth has
// one of the same name.
func (c *Cluster) recordsWithTimoni(ctx context.Context, namespace, bundle string) ([]inventory.Listed, error) {
	query := cluster.Query{Resource: cluster.Secrets, Namespace: namespace, Labels: foreign.TimoniSelector}
	if bundle != "" {
		selector, err := labels.ValidatedSelectorFromSet(labels.Set{foreign.TimoniBundleLabel: bundle})
		if err != nil {
			return nil, err
		}
		query.Labels += "," + selector.String()
	}
	var own, theirs []inventory.Listed
	err := together(
		func() (err error) {
			own, err = c.records(ctx, namespace, bundle)
			return err
		},
		func() error {
			secrets, _, err := c.client.List(ctx, query)
			for _, secret := range secrets {
				if instance, err := foreign.ReadTimoni(secret); err == nil {
					theirs = append(theirs, inventory.Listed{Record: timoniRecord(instance)})
				}
			}
			if apierrors.IsForbidden(err) {
				// The other list is refused too, and explains it.
				return nil
			}
			return err
		},
	)
	all := slices.Concat(own, theirs)
	slices.SortStableFunc(all, compareNames)
	return slices.CompactFunc(all, func(a, b inventory.Listed) bool { return compareNames(a, b) == 0 }), err
}

func compareNames(a, b inventory.Listed) int {
	return cmp.Or(cmp.Compare(a.Record.Namespace, b.Record.Namespace), cmp.Compare(a.Record.Name, b.Record.Name))
}
