package read

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"berth.dev/berth/apply/internal/kinds"
	"berth.dev/berth/apply/internal/ownership"
	"berth.dev/berth/apply/internal/snapshot"
	"berth.dev/berth/internal/apierr"
	"berth.dev/berth/internal/cluster"
	"berth.dev/berth/internal/discovery"
	"berth.dev/berth/internal/fieldset"
	"berth.dev/berth/internal/parallel"
	"berth.dev/berth/object"
)

// An object is absent only if a path that is served says so, or if its CRD is gone.

// CatchUpTime is how long the server's caches are given to learn of what has just
// been written, such as a CRD or a Role.
const CatchUpTime = 5 * time.Second

// prove reads by name the objects that no list has shown.
func (r *Reader) prove(ctx context.Context, refs []object.Ref) error {
	crds := sync.OnceValues(func() ([]*unstructured.Unstructured, error) {
		return r.query(ctx, snapshot.Query{Kind: kinds.CRD, MetadataOnly: true})
	})
	return parallel.Each(refs, func(ref object.Ref) error {
		known := r.snapshot.Object(ref)
		if known.Presence == snapshot.Unserved {
			return r.proveUnserved(ctx, ref, known.Resource, crds)
		}
		known, err := r.get(ctx, ref, known.Resource)
		r.mu.Lock()
		defer r.mu.Unlock()
		r.unlisted[ref] = known.Live != nil && ownership.IsUnlabelled(known.Live)
		return err
	})
}

// proveUnserved looks for the CRD of a kind that discovery lacks. The server keeps
// the objects of a CRD that serves no version, and discovery may lag behind a CRD.
func (r *Reader) proveUnserved(ctx context.Context, ref object.Ref, resource discovery.Resource, crds func() ([]*unstructured.Unstructured, error)) error {
	known := snapshot.Object{Presence: snapshot.Absent, Resource: resource}
	if r.config.APIs.Unavailable(ref.Group) {
		known.Presence, known.Err = snapshot.Unreachable, r.config.APIs.NotServed(resource.GroupVersionKind)
	} else if kinds.IsCustom(ref.GroupKind()) {
		// For a user who may not read CRDs, discovery has the last word.
		listed, err := crds()
		if err != nil && !apierrors.IsForbidden(err) {
			return err
		}
		for _, candidate := range listed {
			if _, group, _ := strings.Cut(candidate.GetName(), "."); group != ref.Group {
				continue
			}
			if crd, err := r.crd(ctx, candidate.GetName()); err != nil && !apierrors.IsForbidden(err) {
				return err
			} else if crd != nil && kinds.DefinedBy(crd) == ref.GroupKind() {
				return r.Relocate(ctx, ref, crd)
			}
		}
	}
	r.snapshot.SetObject(ref, known)
	return nil
}

func (r *Reader) crd(ctx context.Context, name string) (*unstructured.Unstructured, error) {
	resource, _ := r.config.APIs.Any(kinds.CRD, "v1")
	return r.config.Client.Get(ctx, resource, "", name)
}

// Refresh reads objects again, by name.
func (r *Reader) Refresh(ctx context.Context, refs ...object.Ref) error {
	return parallel.Each(refs, func(ref object.Ref) error {
		_, err := r.get(ctx, ref, r.snapshot.Object(ref).Resource)
		return err
	})
}

// Get reads an object by name at a given version, whatever its labels. It returns nil if there is none.
func (r *Reader) Get(ctx context.Context, ref object.Ref, resource discovery.Resource) (*unstructured.Unstructured, error) {
	known, err := r.get(ctx, ref, resource)
	return known.Live, err
}

func (r *Reader) get(ctx context.Context, ref object.Ref, resource discovery.Resource) (snapshot.Object, error) {
	err := r.getAt(ctx, ref, resource)
	if apierr.IsUnserved(err) {
		err = r.search(ctx, ref, resource)
	}
	if err != nil {
		return snapshot.Object{}, Error(ctx, ref.String(), err)
	}
	return r.snapshot.Object(ref), nil
}

func (r *Reader) getAt(ctx context.Context, ref object.Ref, resource discovery.Resource) error {
	live, err := r.config.Client.Get(ctx, resource, ref.Namespace, ref.Name)
	if err != nil {
		return err
	}
	known := snapshot.Object{Presence: snapshot.Whole, Resource: resource, Live: live}
	if r.streamAt(ref, resource); live == nil {
		known.Presence = snapshot.Absent
	}
	r.snapshot.SetObject(ref, known)
	return nil
}

// search finds an object whose path the server no longer serves.
func (r *Reader) search(ctx context.Context, ref object.Ref, old discovery.Resource) error {
	crd, crdErr := r.crd(ctx, old.CRDName())
	if crd != nil {
		return r.Relocate(ctx, ref, crd)
	}
	if crdErr != nil && !apierrors.IsForbidden(crdErr) {
		return crdErr
	}
	apis, err := r.config.Client.Rediscover(ctx, r.config.APIs)
	if err != nil {
		return err
	}
	known := snapshot.Object{Presence: snapshot.Absent, Resource: old}
	switch resource, served := apis.Any(ref.GroupKind(), ""); {
	case served && resource.Version != old.Version:
		return r.getAt(ctx, ref, resource)
	case served && (crdErr != nil || !kinds.IsCustom(ref.GroupKind())), apis.Unavailable(ref.Group):
		known.Presence, known.Err = snapshot.Unreachable, apis.NotServed(old.GroupVersionKind)
	}
	r.snapshot.SetObject(ref, known)
	return nil
}

// Relocate reads an object at a version that its CRD serves.
func (r *Reader) Relocate(ctx context.Context, ref object.Ref, crd *unstructured.Unstructured) error {
	served := kinds.ServedBy(crd)
	for start := time.Now(); len(served) > 0 && time.Since(start) < CatchUpTime; {
		for _, resource := range served {
			if err := r.getAt(ctx, ref, resource); !apierr.IsUnserved(err) {
				return err
			}
		}
		if err := cluster.Sleep(ctx, cluster.Backoff(1)); err != nil {
			return err
		}
	}
	resource := r.snapshot.Object(ref).Resource
	resource.Plural = fieldset.Text(crd, "spec", "names", "plural")
	r.snapshot.SetObject(ref, snapshot.Object{
		Presence: snapshot.Unreachable, Resource: resource, Err: fmt.Errorf("its CRD %s serves no version; serve one, or delete the CRD", crd.GetName()),
	})
	return nil
}
