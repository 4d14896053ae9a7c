package apply

import (
	"context"
	"fmt"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"berth.dev/berth/internal/cluster"
	"berth.dev/berth/internal/poller"
	"berth.dev/berth/object"
)

const (
	// fewObjects is how many objects of a kind are worth a get each. For more,
	// one list is cheaper.
	fewObjects = 3
	// manyNamespaces is how many namespaces a kind must span before one list
	// of the whole cluster, still by label, is tried in place of one for each.
	manyNamespaces = 16
)

// readLive finds the items among the objects that carry the instance's label,
// with one list for each kind and namespace.
func (j *job) readLive(ctx context.Context, items []*item) error {
	byResource := map[cluster.Resource]map[string][]*item{}
	for _, it := range items {
		resource, served := j.catalog.Any(it.ref.GroupKind(), it.resource.Version)
		if !served {
			continue
		}
		if byResource[resource] == nil {
			byResource[resource] = map[string][]*item{}
		}
		byResource[resource][it.ref.Namespace] = append(byResource[resource][it.ref.Namespace], it)
	}
	return each(slices.Collect(maps.Keys(byResource)), func(resource cluster.Resource) error {
		byNamespace := byResource[resource]
		var wide *poller.Stream
		if len(byNamespace) > manyNamespaces {
			if wide = j.members(resource, ""); wide.Listed(ctx) != nil {
				wide = nil
			}
		}
		return each(slices.Collect(maps.Keys(byNamespace)), func(namespace string) error {
			stream := wide
			if stream == nil {
				stream = j.members(resource, namespace)
			}
			return j.readFrom(ctx, stream, byNamespace[namespace])
		})
	})
}

func (j *job) members(resource cluster.Resource, namespace string) *poller.Stream {
	return j.view.Stream(cluster.Query{
		Resource: resource, Namespace: namespace, Labels: j.selector,
		MetadataOnly: !j.judge.NeedsStatus(resource.GroupKind()),
	})
}

func (j *job) readFrom(ctx context.Context, stream *poller.Stream, items []*item) error {
	for _, it := range items {
		it.stream = stream
	}
	switch listErr := stream.Listed(ctx); {
	case apierrors.IsForbidden(listErr), cluster.IsStorageUnavailable(listErr):
		return each(items, func(it *item) error {
			err := j.readOne(ctx, it)
			if it.live != nil {
				stream.Put(it.live)
			} else if cluster.IsStorageUnavailable(err) && it.desired.Unstructured != nil && it.entry.UID != "" &&
				(it.entry.Desired == it.hash || len(it.policy.ignored) == 0) { // Ignored fields are copied from the live object.
				j.assumeAsRecorded(it, listErr)
				return nil
			}
			return err
		})
	case listErr != nil:
		return readError(ctx, stream.Query().Resource.Plural, listErr)
	}
	for _, it := range items {
		it.live = stream.Lookup(poller.Named(it.ref.Namespace, it.ref.Name), nil).Object()
		it.whole = !stream.Query().MetadataOnly
	}
	return nil
}

// assumeAsRecorded plans by the inventory for an object that exists but cannot be
// converted, since this run may be the one that repairs the conversion webhook.
// The gate still has to read the object. One that is to be deleted is never assumed.
func (j *job) assumeAsRecorded(it *item, cause error) {
	j.note(fmt.Sprintf("%s cannot be read for planning, so they were not checked for drift: %v", it.resource.Plural, cause))
	it.live, it.whole = &unstructured.Unstructured{}, true
	it.live.SetGroupVersionKind(it.resource.GroupVersionKind)
	it.live.SetNamespace(it.ref.Namespace)
	it.live.SetName(it.ref.Name)
	it.live.SetLabels(it.desired.GetLabels())
	it.live.SetUID(it.entry.UID)
	it.live.SetResourceVersion(it.entry.ResourceVersion)
}

// readOne gets an item by name, whatever its labels.
func (j *job) readOne(ctx context.Context, it *item) error {
	if it.stream == nil {
		return nil
	}
	live, err := j.client.Get(ctx, it.stream.Query().Resource, it.ref.Namespace, it.ref.Name)
	if cluster.IsUnserved(err) {
		live, err = j.relocate(ctx, it)
	}
	if err != nil {
		return readError(ctx, it.ref.String(), err)
	}
	it.live, it.whole = live, true
	return nil
}

// readWhole fetches the rest of those items that are known by metadata only.
func (j *job) readWhole(ctx context.Context, items []*item) error {
	byStream := map[*poller.Stream][]*item{}
	for _, it := range items {
		if it.live != nil && !it.whole {
			byStream[it.stream] = append(byStream[it.stream], it)
		}
	}
	return each(slices.Collect(maps.Keys(byStream)), func(stream *poller.Stream) error {
		items := byStream[stream]
		if len(items) <= fewObjects {
			return each(items, func(it *item) error { return j.readOne(ctx, it) })
		}
		query := stream.Query()
		query.MetadataOnly = false
		whole := j.view.Stream(query)
		if err := whole.Listed(ctx); err != nil {
			return readError(ctx, query.Resource.Plural, err)
		}
		for _, it := range items {
			it.live, it.whole = whole.Lookup(poller.Named(it.ref.Namespace, it.ref.Name), nil).Object(), true
		}
		return nil
	})
}

// readUnlisted gets the items that the lists did not show. They are gone, or
// no longer carry the label.
func (j *job) readUnlisted(ctx context.Context, items []*item) error {
	return each(filter(items, func(it *item) bool { return it.live == nil }), func(it *item) error { return j.readOne(ctx, it) })
}

// readError names what was being read, unless the failure is not about that.
func readError(ctx context.Context, what string, err error) error {
	if ctx.Err() != nil || isOutage(err) {
		return err
	}
	return fmt.Errorf("reading %s: %w", what, err)
}

// awaitGone returns once the item's live object has left the cluster.
func awaitGone(ctx context.Context, it *item) error {
	changed := make(chan struct{}, 1)
	observer := &poller.Observer{Changed: func() {
		select {
		case changed <- struct{}{}:
		default:
		}
	}}
	observer.Waiting.Store(true)
	defer observer.Waiting.Store(false)
	it.stream.Follow()
	for uid := it.live.GetUID(); ; {
		view := it.stream.Lookup(poller.Named(it.ref.Namespace, it.ref.Name), observer)
		seen := view.Object()
		if view.Known && (seen == nil || seen.GetUID() != uid) {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			if seen != nil && len(seen.GetFinalizers()) > 0 {
				return &heldError{finalizers: seen.GetFinalizers(), cause: context.Cause(ctx)}
			}
			return context.Cause(ctx)
		}
	}
}

// heldError is a deletion that finalizers kept from ending.
type heldError struct {
	finalizers []string
	cause      error
}

func (e *heldError) Error() string {
	return fmt.Sprintf("it is being deleted, and held by the finalizers %v", e.finalizers)
}

func (e *heldError) Unwrap() error { return e.cause }

// streamByName gives an item that lacks the instance's label a stream of its own.
func (j *job) streamByName(it *item) {
	query := it.stream.Query()
	query.Namespace, query.Labels, query.Fields = it.ref.Namespace, "", cluster.NameIs(it.ref.Name)
	it.stream = j.view.Stream(query)
}

func indexByRef(items []*item) map[object.Ref]*item {
	index := make(map[object.Ref]*item, len(items))
	for _, it := range items {
		index[it.ref] = it
	}
	return index
}

// listAll returns every object of a kind in a namespace, ours or not.
func (j *job) listAll(ctx context.Context, resource cluster.Resource, namespace string) ([]*unstructured.Unstructured, error) {
	stream := j.view.Stream(cluster.Query{Resource: resource, Namespace: namespace})
	err := stream.Listed(ctx)
	return stream.Lookup(poller.All(), nil).Objects, err
}
