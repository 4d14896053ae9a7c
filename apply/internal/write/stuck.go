package write

import (
	"context"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"berth.dev/berth/apply/internal/desired"
	"berth.dev/berth/apply/internal/plan"
	"berth.dev/berth/internal/cluster"
	"berth.dev/berth/internal/discovery"
)

// DeleteStuckPods deletes the pods that keep a StatefulSet on a revision that a rollback has abandoned.
func (w Writer) DeleteStuckPods(ctx context.Context, o *desired.Object) {
	set := w.awaitObserved(ctx, o)
	if set == nil {
		return
	}
	found, _, _ := w.Client.List(ctx, cluster.Query{Resource: discovery.Pods, Namespace: set.Namespace, Labels: metav1.FormatLabelSelector(set.Spec.Selector)})
	for _, live := range found {
		var pod corev1.Pod
		if runtime.DefaultUnstructuredConverter.FromUnstructured(live.Object, &pod) != nil || !plan.IsStuck(set, &pod) {
			continue
		}
		if _, err := w.Delete(ctx, discovery.Pods, live, false, metav1.DeletePropagationBackground); err == nil {
			w.Reporter.Note(fmt.Sprintf("deleted Pod/%s, which was not ready and kept StatefulSet/%s on a failed revision", pod.Name, set.Name))
		} else if ctx.Err() == nil {
			w.Reporter.Note(fmt.Sprintf("Pod/%s keeps StatefulSet/%s on a failed revision, and could not be deleted: %v", pod.Name, set.Name, err))
		}
	}
}

// awaitObserved returns the StatefulSet once its controller has seen its template.
// Until then a deleted pod would come back as it was.
func (w Writer) awaitObserved(ctx context.Context, o *desired.Object) *appsv1.StatefulSet {
	for failures, start := 1, time.Now(); time.Since(start) < recountTime; failures++ {
		var set appsv1.StatefulSet
		live, _ := w.Client.Get(ctx, o.Resource, o.Ref.Namespace, o.Ref.Name)
		if live == nil || runtime.DefaultUnstructuredConverter.FromUnstructured(live.Object, &set) != nil {
			break
		}
		if set.Status.ObservedGeneration >= set.Generation {
			return &set
		}
		if cluster.Sleep(ctx, cluster.Backoff(failures)) != nil {
			break
		}
	}
	return nil
}
