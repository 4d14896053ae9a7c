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
	// The controller keeps the last rollout's condition until the new one makes progress.
	if v.Reason == reasonDeadlineExceeded && !kubeConditionOf(obj, "Progressing").Updated.After(attemptStart(obj, s)) {
		v = stated(Pending, reasonRollingOut, "%s", strings.TrimSuffix(v.Message, deadlineNote))
	}
	return assessWorkload(obj, v, s)
}

// assessStatefulSet checks that the pods which count as updated are those that
// the partition lets through. When a canary is taken back, they are the others.
func assessStatefulSet(obj *unstructured.Unstructured, v Verdict, s Situation) Verdict {
	if v.State.Passes() && s.Before != nil && firstOrdinal(s.Before) != firstOrdinal(obj) {
		v = renumbered(obj, v, s)
	}
	if v.Reason != reasonPartitioned {
		return assessWorkload(obj, v, s)
	}
	spec := partOf[rolloutSpec](obj, "spec")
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
		return partOf[rolloutStatus](set, "status").Updated
	}
	for _, pod := range pods.current {
		if !heldByPartition(pod, set) && kubeConditionOf(pod, "Ready").holds() {
			updated++
		}
	}
	return updated
}

func heldByPartition(pod, set *unstructured.Unstructured) bool {
	return indexIn(set, pod) < partOf[rolloutSpec](set, "spec").UpdateStrategy.RollingUpdate.Partition
}

// renumbered doubts the counts of a StatefulSet whose ordinals have moved: its
// first status still counts the pods that are to go.
func renumbered(set *unstructured.Unstructured, v Verdict, s Situation) Verdict {
	pods, want := podsOf(set, s), partOf[rolloutSpec](set, "spec").desired()
	var ready int64
	for _, pod := range slices.Concat(pods.current, pods.outdated) {
		if index := indexIn(set, pod); index >= 0 && index < want && kubeConditionOf(pod, "Ready").holds() {
			ready++
		}
	}
	if pods.known && ready < want {
		return judgeCounts("replicas", want, want, ready)
	}
	return v
}

func firstOrdinal(set *unstructured.Unstructured) int64 {
	first, _ := leafOf[int64](set, "spec", "ordinals", "start")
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
	if quiet, ok := leftAlone(v, s); ok {
		return quiet
	}
	if v.Reason == reasonNotObserved {
		return conclude(v, replicaSetRefusal(obj), s)
	}
	if obj.GetKind() == "Pod" && v.State == Pending {
		v.Message = "not ready" // the cause says the rest
	}
	return conclude(v, workloadFindings(obj, s), s)
}

func workloadFindings(obj *unstructured.Unstructured, s Situation) []finding {
	pods := podsOf(obj, s)
	var found []finding
	var lastReady time.Time
	for _, pod := range pods.current {
		found = append(found, podFindings(pod, s)...)
		if ready := kubeConditionOf(pod, "Ready"); s.Progress.IsZero() && ready.holds() && !viewPod(pod, s).restarted() {
			lastReady = latestOf(lastReady, ready.Transition.Time)
		}
	}
	for _, pod := range pods.outdated {
		found = append(found, outdatedPodFindings(pod, obj, s)...)
	}
	for _, pod := range pods.leaving {
		found = append(found, findingAt(object.RefOf(pod), ordinary, "Terminating", "is still being deleted"))
		found = append(found, atWorst(ordinary, finalizerFindings(pod))...)
	}
	if pods.maker != nil {
		found = append(found, creationFindings(obj, pods, s)...)
	}
	// A single look has only the workload's own replicas to tell of progress.
	for i := range found {
		found[i].since = latestOf(found[i].since, lastReady)
	}
	return found
}

// outdatedPodFindings explains a StatefulSet's broken pod of an earlier
// revision. Such a pod never fails the new one, but it can hold it up for ever.
func outdatedPodFindings(pod, set *unstructured.Unstructured, s Situation) []finding {
	found := atWorst(mayHeal, podFindings(pod, s))
	if len(found) == 0 || found[0].outlook == ordinary {
		return found
	}
	spec := partOf[rolloutSpec](set, "spec")
	replacedAnyway := stringOf(set, "spec", "podManagementPolicy") == "Parallel" && !spec.onDelete()
	switch {
	case heldByPartition(pod, set):
		return found
	case replacedAnyway:
		return nil
	}
	f := findingAt(object.RefOf(pod), mayHeal, "OldPodBlocksRollout",
		"this pod of the old revision blocks the rollout and must be deleted: "+found[0].Message)
	f.next = kubectlCommand(pod.GetNamespace(), "delete", "pod", pod.GetName())
	return []finding{f}
}
