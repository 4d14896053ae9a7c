// Package write makes every change to an instance's objects, through a writer that holds the lock.
package write

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	k8swait "k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"

	"berth.dev/berth/apply/internal/adopt"
	"berth.dev/berth/apply/internal/diagnose"
	"berth.dev/berth/apply/internal/ownership"
	"berth.dev/berth/apply/internal/plan"
	"berth.dev/berth/apply/internal/progress"
	"berth.dev/berth/apply/internal/prune"
	"berth.dev/berth/apply/internal/read"
	"berth.dev/berth/apply/internal/snapshot"
	"berth.dev/berth/internal/apierr"
	"berth.dev/berth/internal/cluster"
	"berth.dev/berth/internal/discovery"
	"berth.dev/berth/object"
)

// Writer is safe for concurrent use.
type Writer struct {
	Client *cluster.Client
	// EnsureHeld is called before each attempt at a request, and returns once the lock is sure to be held.
	EnsureHeld func(context.Context) error
	Owner      ownership.Instance
	Reader     *read.Reader
	Diagnoser  diagnose.Diagnoser
	Reporter   *progress.Reporter
}

var asBerth = cluster.WriteOptions{Manager: ownership.FieldManager}

func (w Writer) locked(ctx context.Context) context.Context {
	return cluster.WithOptions(ctx, cluster.RequestOptions{BeforeWrite: w.EnsureHeld})
}

func (w Writer) apply(ctx context.Context, resource discovery.Resource, body *unstructured.Unstructured, force bool) (cluster.Written, error) {
	return w.Client.Apply(w.locked(ctx), resource, body, cluster.WriteOptions{Manager: ownership.FieldManager, Force: force})
}

func (w Writer) patch(ctx context.Context, resource discovery.Resource, live *unstructured.Unstructured, kind types.PatchType, patch []byte) (*unstructured.Unstructured, error) {
	written, err := w.Client.Patch(w.locked(ctx), resource, live, kind, patch, asBerth)
	return written.Object, err
}

// Delete deletes the very object, and with exact the very version, that live is.
// It reports whether the object is gone already.
func (w Writer) Delete(ctx context.Context, resource discovery.Resource, live *unstructured.Unstructured, exact bool, propagation metav1.DeletionPropagation) (bool, error) {
	preconditions := metav1.NewUIDPreconditions(string(live.GetUID()))
	if exact {
		preconditions.ResourceVersion = new(live.GetResourceVersion())
	}
	return w.Client.Delete(w.locked(ctx), resource, live.GetNamespace(), live.GetName(), metav1.DeleteOptions{Preconditions: preconditions, PropagationPolicy: &propagation})
}

// Release gives this very version of an object back to its previous owner.
func (w Writer) Release(ctx context.Context, d prune.Decision) error {
	patch, err := adopt.ReleasePatch(d.Entry, d.Live)
	if err == nil {
		_, err = w.patch(ctx, d.Resource, d.Live, types.MergePatchType, patch)
	}
	if apierr.IsAbsent(err) {
		return nil
	}
	return err
}

// RemoveRecords deletes the records of other tools, in order.
func (w Writer) RemoveRecords(ctx context.Context, refs []object.Ref) error {
	for _, ref := range refs {
		if _, err := w.Client.Delete(w.locked(ctx), adopt.RecordResource(ref), ref.Namespace, ref.Name, metav1.DeleteOptions{}); err != nil {
			return fmt.Errorf("removing the previous tool's record %s: %w", ref, err)
		}
	}
	return nil
}

// conflictBackoff bounds the rereads of an object that keeps changing.
var conflictBackoff = func() k8swait.Backoff {
	backoff := retry.DefaultRetry
	backoff.Steps = 8
	return backoff
}()

// Adopt makes an object of another tool the instance's, in one guarded write.
func (w Writer) Adopt(ctx context.Context, a adopt.Object) error {
	ref, uid := object.RefOf(a.Live), a.Live.GetUID()
	resource := w.Reader.Snapshot().Object(ref).Resource
	err := retry.RetryOnConflict(conflictBackoff, func() error {
		patch, err := a.Patch(w.Owner)
		if err != nil {
			return err
		}
		adopted, err := w.patch(ctx, resource, a.Live, types.MergePatchType, patch)
		if err == nil {
			w.Reader.Snapshot().SetObject(ref, snapshot.Object{Presence: snapshot.Whole, Resource: resource, Live: adopted})
			w.Reader.Wrote(resource, adopted)
		}
		if !apierrors.IsConflict(err) {
			return err
		}
		var readErr error
		switch a.Live, readErr = w.Reader.Get(ctx, ref, resource); {
		case a.Live == nil:
			return readErr
		case a.Live.GetUID() != uid:
			return errors.New("it was replaced meanwhile; apply again")
		case a.Desired == nil && !ownership.IsUnlabelled(a.Live):
			// An instance that wants the object came first, and this one would only prune it.
			return nil
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("adopting %s: %w", ref, err)
	}
	return nil
}

// CreateNamespace creates the namespace of the inventory, if the plan says so. It comes before the lock, which is in it.
func CreateNamespace(ctx context.Context, client *cluster.Client, p *plan.Plan) (err error) {
	switch request := p.OwnNamespace(); {
	case request == nil:
	case request.Verb == snapshot.Create:
		_, err = client.Create(ctx, request.Resource, request.Body, asBerth)
	default:
		_, err = client.Apply(ctx, request.Resource, request.Body, asBerth)
	}
	return p.ExplainOwnNamespace(err)
}
