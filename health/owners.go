package health

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"berth.dev/berth/object"
)

func assessDeployment(obj *unstructured.Unstructured, v Verdict, s Situation) Verdict {
	if v.Reason == reasonDeadlineExceeded && !deadlineIsCurrent(obj, s) {
		v = verdictf(Pending, reasonRollingOut, "%s", strings.TrimSuffix(v.Message, deadlineNote))
	}
	return assessWorkload(obj, v, s)
}

// deadlineIsCurrent reports whether ProgressDeadlineExceeded is about the present spec. The
// controller keeps the last rollout's condition until a new one makes progress. Times alone do not
// tell, because a change of labels moves the time in managedFields too.
func deadlineIsCurrent(deployment *unstructured.Unstructured, s Situation) bool {
	c := kubeConditionOf(deployment, "Progressing")
	switch {
	case c.Updated.After(specChangeTime(deployment, s)):
		return true
	case s.Before != nil && !unchangedAt(deployment, s.Before, "spec"):
		return false
	}
	sets, known := ownedBy(deployment, "apps", "ReplicaSet", s)
	return !known && s.Before != nil || slices.ContainsFunc(sets, func(set *unstructured.Unstructured) bool {
		return isCurrentSet(set, deployment) && strings.Contains(c.Message, strconv.Quote(set.GetName()))
	})
}

// assessStatefulSet checks that the updated pods are those at or above the partition. After a
// canary is rolled back, the pods that count as updated are the ones below it.
func assessStatefulSet(obj *unstructured.Unstructured, v Verdict, s Situation) Verdict {
	if v.State.Passes() && s.Before != nil && firstOrdinal(s.Before) != firstOrdinal(obj) {
		v = assessMovedOrdinals(obj, v, s)
	}
	if v.Reason != reasonPartitioned {
		return assessWorkload(obj, v, s)
	}
	spec := decodeAt[rolloutSpec](obj, "spec")
	due := spec.desired() - spec.UpdateStrategy.RollingUpdate.Partition
	if due > 0 {
		if updated := updatedAbovePartition(obj, s); updated < due {
			v = partlyUpdated(updated, due)
		}
	}
	return assessWorkload(obj, v, s)
}

func updatedAbovePartition(set *unstructured.Unstructured, s Situation) (updated int64) {
	pods := podsOf(set, s)
	if !pods.known && stringOf(set, "status", "currentRevision") != stringOf(set, "status", "updateRevision") {
		return decodeAt[rolloutStatus](set, "status").Updated
	}
	for _, pod := range pods.current {
		if !heldByPartition(pod, set) && kubeConditionOf(pod, "Ready").isTrue() {
			updated++
		}
	}
	return updated
}

func heldByPartition(pod, set *unstructured.Unstructured) bool {
	return indexIn(set, pod) < decodeAt[rolloutSpec](set, "spec").UpdateStrategy.RollingUpdate.Partition
}

// assessMovedOrdinals counts the pods of a StatefulSet whose ordinals.start has changed, because
// its first status after the change still counts the old ones.
func assessMovedOrdinals(set *unstructured.Unstructured, v Verdict, s Situation) Verdict {
	pods, want := podsOf(set, s), decodeAt[rolloutSpec](set, "spec").desired()
	var ready int64
	for _, pod := range slices.Concat(pods.current, pods.outdated) {
		if index := indexIn(set, pod); index >= 0 && index < want && kubeConditionOf(pod, "Ready").isTrue() {
			ready++
		}
	}
	if pods.known && ready < want {
		return judgeCounts("replicas", want, want, ready)
	}
	return v
}

func firstOrdinal(set *unstructured.Unstructured) int64 {
	first, _ := valueAt[int64](set, "spec", "ordinals", "start")
	return first
}

func indexIn(set, pod *unstructured.Unstructured) int64 {
	ordinal, _ := strconv.ParseInt(strings.TrimPrefix(pod.GetName(), set.GetName()+"-"), 10, 64)
	return ordinal - firstOrdinal(set)
}

// assessWorkload follows a pod, or anything that makes pods, down to its containers.
func assessWorkload(obj *unstructured.Unstructured, v Verdict, s Situation) Verdict {
	if v.State.Passes() {
		return settle(obj, v, s)
	}
	if quiet, ok := inQuietPeriod(v, s); ok {
		return quiet
	}
	if v.Reason == reasonNotObserved {
		return withFindings(v, replicaSetCreateError(obj), s)
	}
	if obj.GetKind() == "Pod" && v.State == Pending {
		v.Message = "not ready" // the cause says the rest
	}
	return withFindings(v, workloadFindings(obj, s), s)
}

func workloadFindings(obj *unstructured.Unstructured, s Situation) []finding {
	pods := podsOf(obj, s)
	var found []finding
	var lastReady time.Time
	for _, pod := range pods.current {
		found = append(found, podFindings(pod, s)...)
		if ready := kubeConditionOf(pod, "Ready"); s.Progress.IsZero() && ready.isTrue() && !viewPod(pod, s).restarted() {
			lastReady = latestOf(lastReady, ready.Transition.Time)
		}
	}
	for _, pod := range pods.outdated {
		found = append(found, outdatedPodFindings(pod, obj, s)...)
	}
	for _, pod := range pods.terminating {
		found = append(found, findingAt(object.RefOf(pod), normal, "Terminating", "is still being deleted"))
		found = append(found, capSeverity(normal, finalizerFindings(pod))...)
	}
	if pods.controller != nil {
		found = append(found, creationFindings(obj, pods, s)...)
	}
	// In a one-time check, the only sign of progress is a replica that became ready.
	for i := range found {
		found[i].since = latestOf(found[i].since, lastReady)
	}
	return found
}

// outdatedPodFindings explains a StatefulSet's broken pod of an earlier
// revision. Such a pod never fails the new one, but it can hold it up for ever.
func outdatedPodFindings(pod, set *unstructured.Unstructured, s Situation) []finding {
	found := capSeverity(transient, podFindings(pod, s))
	if len(found) == 0 || found[0].severity == normal {
		return found
	}
	spec := decodeAt[rolloutSpec](set, "spec")
	replacedAnyway := stringOf(set, "spec", "podManagementPolicy") == "Parallel" && !spec.onDelete()
	switch {
	case heldByPartition(pod, set):
		return found
	case replacedAnyway:
		return nil
	}
	f := findingAt(object.RefOf(pod), transient, "OldPodBlocksRollout",
		"this pod of the old revision blocks the rollout and must be deleted: "+found[0].Message)
	f.next = kubectlCommand(pod.GetNamespace(), "delete", "pod", pod.GetName())
	return []finding{f}
}
