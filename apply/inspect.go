package apply

import (
	"context"

	"berth.dev/berth/inventory"
	"berth.dev/berth/object"
)

// Record returns what is stored about an instance, or a [NotFoundError].
func (c *Cluster) Record(ctx context.Context, namespace, name string) (*inventory.Record, error) {
	if err := CheckName(namespace, name); err != nil {
		return nil, err
	}
	record, err := c.store.Get(ctx, namespace, name)
	if err != nil {
		return nil, explainRecordError(ctx, namespace, err)
	}
	if record.Latest() == nil {
		return nil, c.notFound(ctx, namespace, name)
	}
	return record, nil
}

func (c *Cluster) notFound(ctx context.Context, namespace, name string) error {
	missing := &NotFoundError{Instance: name, Namespace: namespace}
	missing.Others, _ = c.Names(ctx, namespace)
	return missing
}

// History returns the kept revisions of an instance, oldest first.
func (c *Cluster) History(ctx context.Context, namespace, name string) ([]Revision, error) {
	record, err := c.Record(ctx, namespace, name)
	if err != nil {
		return nil, err
	}
	history := make([]Revision, len(record.Revisions))
	for i, revision := range record.Revisions {
		history[i] = revisionOf(revision)
	}
	return history, nil
}

// Deployed returns the input of an instance's latest revision.
func (c *Cluster) Deployed(ctx context.Context, namespace, name string) (object.Instance, error) {
	record, err := c.Record(ctx, namespace, name)
	if err != nil {
		return object.Instance{}, err
	}
	return c.store.Instance(ctx, record, *record.Latest())
}
