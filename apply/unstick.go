package apply

import (
	"context"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"berth.dev/berth/internal/cluster"
	"berth.dev/berth/object"
)

// A StatefulSet waits for a broken pod to become ready before it replaces it, even
// once the template is mended: https://github.com/kubernetes/kubernetes/issues/67250

func (d *deploy) mayBeStuck(it *item) bool {
	return it.ref.GroupKind() == statefulSetKind && d.rollbackTo != 0 && d.lease != nil && it.live != nil
}

// unstick deletes the pods of an abandoned revision that are not ready.
func (d *deploy) unstick(ctx context.Context, resource cluster.Resource, ref object.Ref) {
	set := d.awaitObserved(ctx, resource, ref)
	if set == nil || set.Spec.UpdateStrategy.Type == appsv1.OnDeleteStatefulSetStrategyType {
		return
	}
	pods, _ := d.catalog.Any(podKind, "v1")
	found, _, _ := d.client.List(ctx, cluster.Query{Resource: pods, Namespace: ref.Namespace, Labels: metav1.FormatLabelSelector(set.Spec.Selector)})
	for _, obj := range found {
		var pod corev1.Pod
		if runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, &pod) != nil || !isStuck(set, &pod) {
			continue
		}
		_, err := d.client.Delete(ctx, pods, pod.Namespace, pod.Name, *metav1.NewPreconditionDeleteOptions(string(pod.UID)))
		if err == nil {
			d.note(fmt.Sprintf("deleted Pod/%s, which was not ready and kept StatefulSet/%s on a failed revision", pod.Name, ref.Name))
		} else if ctx.Err() == nil {
			d.note(fmt.Sprintf("Pod/%s keeps StatefulSet/%s on a failed revision, and could not be deleted: %v", pod.Name, ref.Name, err))
		}
	}
}

// awaitObserved returns the StatefulSet once its controller has seen its template.
// Until then a deleted pod would come back as it was.
func (d *deploy) awaitObserved(ctx context.Context, resource cluster.Resource, ref object.Ref) *appsv1.StatefulSet {
	for failures, start := 1, time.Now(); time.Since(start) < recountTime; failures++ {
		var set appsv1.StatefulSet
		live, _ := d.client.Get(ctx, resource, ref.Namespace, ref.Name)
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

// isStuck spares the pods of the last revision that rolled out.
func isStuck(set *appsv1.StatefulSet, pod *corev1.Pod) bool {
	revision := pod.Labels[appsv1.StatefulSetRevisionLabel]
	ready := slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
	return metav1.IsControlledBy(pod, set) && !ready && pod.DeletionTimestamp == nil &&
		revision != set.Status.UpdateRevision && revision != set.Status.CurrentRevision
}
