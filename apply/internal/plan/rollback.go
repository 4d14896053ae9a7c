package plan

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.dev/berth/inventory"
)

// RollbackTarget is the latest revision that passed with another input, or nil.
// After a rollback that was cut short, that would be the very revision it was
// leaving, so it is resumed.
func RollbackTarget(record *inventory.Record) *inventory.Revision {
	latest := record.Latest()
	if latest.RollbackTo != 0 && slices.Contains([]inventory.Outcome{inventory.Applying, inventory.Interrupted, inventory.Errored}, latest.Outcome) {
		return record.Revision(latest.RollbackTo)
	}
	return record.LastGood(func(r inventory.Revision) bool { return !r.SameInput(*latest) })
}

// IsStuck reports whether a pod keeps its StatefulSet on a revision that has been
// abandoned. The controller waits for it to become ready before it replaces it:
// https://github.com/kubernetes/kubernetes/issues/67250
func IsStuck(set *appsv1.StatefulSet, pod *corev1.Pod) bool {
	revision := pod.Labels[appsv1.StatefulSetRevisionLabel]
	ready := slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
	return set.Spec.UpdateStrategy.Type != appsv1.OnDeleteStatefulSetStrategyType && metav1.IsControlledBy(pod, set) &&
		!ready && pod.DeletionTimestamp == nil && revision != set.Status.UpdateRevision && revision != set.Status.CurrentRevision
}
