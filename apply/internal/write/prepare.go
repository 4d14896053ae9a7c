package write

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/csaupgrade"
	"k8s.io/client-go/util/retry"

	"berth.dev/berth/apply/internal/kinds"
	"berth.dev/berth/apply/internal/ownership"
	"berth.dev/berth/apply/internal/read"
	"berth.dev/berth/internal/apierr"
	"berth.dev/berth/internal/cluster"
	"berth.dev/berth/internal/fieldset"
)

// deleteOld deletes the object that a step replaces and waits until it is gone.
func (w *stepWriter) deleteOld(ctx context.Context) error {
	s := w.step
	if s.Live.GetDeletionTimestamp() == nil {
		propagation := metav1.DeletePropagationForeground
		if s.OrphansPods() {
			propagation = metav1.DeletePropagationOrphan
		} else if kinds.LayerOf(s.Object.Kind()) < kinds.Workload {
			propagation = metav1.DeletePropagationBackground
		}
		if gone, err := w.Delete(ctx, s.Object.Resource, s.Live, false, propagation); err != nil || gone {
			return err
		}
	}
	row := s.Row()
	row.Verdict = read.Terminating(s.Live)
	w.Reporter.Object(row)
	return w.Reader.AwaitGone(ctx, s.Live)
}

// handOverReplicas keeps the count from falling to its default once berth stops applying it.
func (w *stepWriter) handOverReplicas(ctx context.Context) error {
	holder := &unstructured.Unstructured{Object: map[string]any{"spec": map[string]any{"replicas": *w.step.HandOver}}}
	holder.SetGroupVersionKind(w.step.Object.Resource.GroupVersionKind)
	holder.SetNamespace(w.step.Ref().Namespace)
	holder.SetName(w.step.Ref().Name)
	_, err := w.Client.Apply(w.locked(ctx), w.step.Object.Resource, holder, cluster.WriteOptions{Manager: ownership.HandoverManager})
	if len(apierr.Conflicts(err)) > 0 {
		// The autoscaler has taken the count meanwhile, which is the aim.
		return nil
	}
	return err
}

// clearStrategy sets the new type and removes the rollingUpdate block in one write, which starts no rollout.
func (w *stepWriter) clearStrategy(ctx context.Context, field string) error {
	resource := w.step.Object.Resource
	patch := fmt.Appendf(nil, `{"spec": {%q: {"type": %q, "rollingUpdate": null}}}`, field, fieldset.Text(w.step.Body, "spec", field, "type"))
	live, err := w.patch(ctx, resource, w.step.Live, types.MergePatchType, patch)
	if err != nil {
		return err
	}
	// The server files a patch apart from what berth applies, and the type would stay for good if the input dropped it.
	return retry.RetryOnConflict(conflictBackoff, func() error {
		patch, err := csaupgrade.UpgradeManagedFieldsPatch(live, sets.New(ownership.FieldManager), ownership.FieldManager)
		if patch == nil {
			return err
		}
		if _, err = w.patch(ctx, resource, live, types.JSONPatchType, patch); apierrors.IsConflict(err) {
			if current, _ := w.Reader.Get(ctx, w.step.Ref(), resource); current != nil {
				live = current
			}
		}
		return err
	})
}
