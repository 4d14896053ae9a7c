package apply

import (
	"cmp"
	"context"
	"fmt"

	"berth.dev/berth/apply/internal/journal"
	"berth.dev/berth/internal/lists"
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
		return nil, journal.ExplainError(ctx, namespace, err)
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
	return lists.Map(record.Revisions, revisionOf), nil
}

func revisionOf(r inventory.Revision) Revision {
	return Revision{
		Number: r.Number, Outcome: string(r.Outcome), Message: r.Message, Source: r.Source,
		Actor: Actor(r.Actor), Started: r.Started, Finished: r.Finished, RollbackTo: r.RollbackTo,
	}
}

// Deployed returns the input of an instance's latest revision.
func (c *Cluster) Deployed(ctx context.Context, namespace, name string) (object.Instance, error) {
	return c.DeployedAt(ctx, namespace, name, 0)
}

// DeployedAt returns the input of a revision, where 0 means the latest.
func (c *Cluster) DeployedAt(ctx context.Context, namespace, name string, number int) (object.Instance, error) {
	record, err := c.Record(ctx, namespace, name)
	if err != nil {
		return object.Instance{}, err
	}
	revision := record.Revision(cmp.Or(number, record.Latest().Number))
	if revision == nil {
		return object.Instance{}, fmt.Errorf("instance %s has no revision %d; see \"berth history %[1]s\"", name, number)
	}
	return c.store.Instance(ctx, record, *revision)
}
