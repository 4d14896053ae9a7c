package status

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"berth.dev/berth/internal/cluster"
	"berth.dev/berth/internal/discovery"
	"berth.dev/berth/inventory"
	"berth.dev/berth/inventory/foreign"
)

const (
	// Timoni is the name of that tool.
	Timoni = "timoni"
	// TimoniSelector picks the objects of all of timoni's instances.
	TimoniSelector = "instance.timoni.sh/name"
)

// TimoniRecords presents timoni's instances as berth's, for reading only. A name or
// a bundle, if given, keeps only that. A user who may not look gets none.
func TimoniRecords(ctx context.Context, client *cluster.Client, namespace, name, bundle string) ([]inventory.Listed, error) {
	var (
		found []*unstructured.Unstructured
		err   error
	)
	if name != "" {
		var secret *unstructured.Unstructured
		if secret, err = client.Get(ctx, discovery.Secrets, namespace, foreign.TimoniSecretName(name)); secret != nil {
			found = append(found, secret)
		}
	} else {
		found, _, err = client.List(ctx, cluster.Query{Resource: discovery.Secrets, Namespace: namespace, Labels: foreign.TimoniSelector})
	}
	var listed []inventory.Listed
	for _, secret := range found {
		instance, readErr := foreign.ReadTimoni(secret)
		if readErr != nil && name != "" {
			return nil, readErr
		}
		if readErr == nil && (bundle == "" || instance.Bundle == bundle) {
			listed = append(listed, inventory.Listed{Record: timoniRecord(instance)})
		}
	}
	if apierrors.IsForbidden(err) {
		err = nil
	}
	return listed, err
}

func timoniRecord(instance *foreign.TimoniInstance) *inventory.Record {
	revision := inventory.Revision{
		Outcome: inventory.Unverified, Source: instance.Source, Message: instance.Unfinished,
		Actor: inventory.Actor{Name: Timoni}, Started: instance.Time, Finished: instance.Time,
	}
	record := &inventory.Record{
		Name: instance.App.Name, Namespace: instance.App.Namespace, Bundle: instance.Bundle,
		Created: instance.Time, Revisions: []inventory.Revision{revision},
	}
	for _, member := range instance.Members {
		// timoni keeps no hash; any value says that the object was applied.
		record.Contents.Entries = append(record.Contents.Entries, inventory.Entry{Ref: member.Ref, Version: member.Version, Desired: Timoni})
	}
	return record
}

// IsTimonis reports whether a record came from [TimoniRecords].
func IsTimonis(record *inventory.Record) bool { return !record.Exists() && record.Latest() != nil }
