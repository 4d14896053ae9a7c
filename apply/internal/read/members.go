package read

import (
	"context"
	"fmt"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"berth.dev/berth/apply/internal/snapshot"
	"berth.dev/berth/health"
	"berth.dev/berth/internal/cluster"
	"berth.dev/berth/internal/discovery"
	"berth.dev/berth/internal/parallel"
	"berth.dev/berth/internal/poller"
	"berth.dev/berth/object"
)

const (
	// fewObjects is how many objects of a kind are worth a get each. For more, one list is cheaper.
	fewObjects = 3
	// manyNamespaces is how many namespaces a kind must span before one list of
	// the whole cluster, still by label, is tried in place of one for each.
	manyNamespaces = 16
)

// list finds objects by the instance's label, with one list for each kind and namespace.
func (r *Reader) list(ctx context.Context, versions map[object.Ref]string) error {
	byResource := map[discovery.Resource]map[string][]object.Ref{}
	for ref, version := range versions {
		resource, served := r.config.APIs.Any(ref.GroupKind(), version)
		if !served {
			r.snapshot.SetObject(ref, snapshot.Object{Presence: snapshot.Unserved, Resource: discovery.Resource{GroupVersionKind: ref.GroupKind().WithVersion(version)}})
			continue
		}
		if byResource[resource] == nil {
			byResource[resource] = map[string][]object.Ref{}
		}
		byResource[resource][ref.Namespace] = append(byResource[resource][ref.Namespace], ref)
	}
	return parallel.Each(slices.Collect(maps.Keys(byResource)), func(resource discovery.Resource) error {
		byNamespace := byResource[resource]
		wide := len(byNamespace) > manyNamespaces && r.members(resource, "").Listed(ctx) == nil
		return parallel.Each(slices.Collect(maps.Keys(byNamespace)), func(namespace string) error {
			if wide {
				return r.listFrom(ctx, r.members(resource, ""), byNamespace[namespace])
			}
			return r.listFrom(ctx, r.members(resource, namespace), byNamespace[namespace])
		})
	})
}

func (r *Reader) members(resource discovery.Resource, namespace string) *poller.Stream {
	return r.config.Poller.Stream(cluster.Query{
		Resource: resource, Namespace: namespace, Labels: r.config.Selector, MetadataOnly: !r.config.NeedsStatus(resource.GroupKind()),
	})
}

func (r *Reader) listFrom(ctx context.Context, stream *poller.Stream, refs []object.Ref) error {
	r.mu.Lock()
	for _, ref := range refs {
		r.streams[ref] = stream
	}
	r.mu.Unlock()
	resource, listErr := stream.Query().Resource, stream.Listed(ctx)
	if !apierrors.IsForbidden(listErr) && !cluster.IsStorageUnavailable(listErr) {
		if listErr == nil {
			r.takeFrom(stream, refs)
		}
		return Error(ctx, resource.Plural, listErr)
	}
	return parallel.Each(refs, func(ref object.Ref) error {
		known, err := r.get(ctx, ref, resource)
		if known.Live != nil {
			stream.Put(known.Live)
		} else if cluster.IsStorageUnavailable(err) {
			r.snapshot.SetObject(ref, snapshot.Object{Presence: snapshot.Unreadable, Resource: resource, Err: listErr})
			return nil
		}
		return err
	})
}

func (r *Reader) takeFrom(stream *poller.Stream, refs []object.Ref) {
	for _, ref := range refs {
		known := snapshot.Object{Presence: snapshot.Whole, Resource: stream.Query().Resource, Live: stream.Lookup(poller.Named(ref.Namespace, ref.Name), nil).Object()}
		if known.Live == nil {
			known.Presence = snapshot.Unlisted
		} else if stream.Query().MetadataOnly {
			known.Presence = snapshot.MetadataOnly
		}
		r.snapshot.SetObject(ref, known)
	}
}

// complete fetches the rest of objects that are known by metadata only.
func (r *Reader) complete(ctx context.Context, refs map[object.Ref]bool) error {
	byStream := map[*poller.Stream][]object.Ref{}
	for ref := range refs {
		stream := r.Stream(ref)
		byStream[stream] = append(byStream[stream], ref)
	}
	return parallel.Each(slices.Collect(maps.Keys(byStream)), func(stream *poller.Stream) error {
		if len(byStream[stream]) <= fewObjects {
			return r.Refresh(ctx, byStream[stream]...)
		}
		query := stream.Query()
		query.MetadataOnly = false
		whole := r.config.Poller.Stream(query)
		err := whole.Listed(ctx)
		if err == nil {
			r.takeFrom(whole, byStream[stream])
		}
		return Error(ctx, query.Resource.Plural, err)
	})
}

// Stream returns the stream that shows an object, or nil if its kind is not served.
func (r *Reader) Stream(ref object.Ref) *poller.Stream {
	r.mu.Lock()
	defer r.mu.Unlock()
	stream := r.streams[ref]
	if !r.unlisted[ref] {
		return stream
	}
	query := stream.Query()
	query.Namespace, query.Labels, query.Fields = ref.Namespace, "", cluster.NameIs(ref.Name)
	return r.config.Poller.Stream(query)
}

// FollowAll keeps what the gate will see of every object up to date from now on.
func (r *Reader) FollowAll() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, stream := range r.streams {
		stream.Follow()
	}
}

// Wrote shows the gate an object that the run has just written with the instance's labels.
func (r *Reader) Wrote(resource discovery.Resource, obj *unstructured.Unstructured) {
	ref := object.RefOf(obj)
	r.mu.Lock()
	delete(r.unlisted, ref)
	r.mu.Unlock()
	r.streamAt(ref, resource).Put(obj)
}

func (r *Reader) streamAt(ref object.Ref, resource discovery.Resource) *poller.Stream {
	r.mu.Lock()
	defer r.mu.Unlock()
	if stream := r.streams[ref]; stream == nil || stream.Query().Resource.GroupVersionKind != resource.GroupVersionKind {
		r.streams[ref] = r.members(resource, ref.Namespace)
	}
	return r.streams[ref]
}

// AwaitGone returns once a live object has left the cluster.
func (r *Reader) AwaitGone(ctx context.Context, live *unstructured.Unstructured) error {
	changed := make(chan struct{}, 1)
	observer := &poller.Observer{Changed: func() {
		select {
		case changed <- struct{}{}:
		default:
		}
	}}
	observer.Waiting.Store(true)
	defer observer.Waiting.Store(false)
	stream := r.Stream(object.RefOf(live))
	stream.Follow()
	for {
		view := stream.Lookup(poller.Named(live.GetNamespace(), live.GetName()), observer)
		seen := view.Object()
		if view.Known && (seen == nil || seen.GetUID() != live.GetUID()) {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			if seen != nil && len(seen.GetFinalizers()) > 0 {
				return &FinalizersError{Finalizers: seen.GetFinalizers(), cause: context.Cause(ctx)}
			}
			return context.Cause(ctx)
		}
	}
}

// FinalizersError is a deletion that finalizers kept from ending.
type FinalizersError struct {
	Finalizers []string
	cause      error
}

func (e *FinalizersError) Error() string {
	return fmt.Sprintf("it is being deleted, and held by the finalizers %v", e.Finalizers)
}

func (e *FinalizersError) Unwrap() error { return e.cause }

// Terminating is the verdict on an object whose deletion has been requested.
func Terminating(live *unstructured.Unstructured) health.Verdict {
	verdict := health.Verdict{State: health.Pending, Reason: "Terminating", Message: "it is being deleted"}
	if finalizers := live.GetFinalizers(); len(finalizers) > 0 {
		verdict.Message = (&FinalizersError{Finalizers: finalizers}).Error()
	}
	return verdict
}
