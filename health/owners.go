package health

import (
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"berth.dev/berth/object"
)

func assessDeployment(obj *unstructured.Unstructured, v Verdict, s Situation) Verdict {
	// The controller keeps the last rollout's condition until the new one makes progress.
	if v.Reason == reasonDeadlineExceeded && !s.Written.IsZero() && !kubeConditionOf(obj, "Progressing").Updated.After(s.Written) {
		v = stated(Pending, reasonRollingOut, "%s", strings.TrimSuffix(v.Message, deadlineNote))
	}
	return assessWorkload(obj, v, s)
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
		return v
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
	first, _ := leafOf[int64](set, "spec", "ordinals", "start")
	ordinal, _ := strconv.ParseInt(strings.TrimPrefix(pod.GetName(), set.GetName()+"-"), 10, 64)
	heldByPartition := ordinal-first < spec.UpdateStrategy.RollingUpdate.Partition
	replacedAnyway := stringOf(set, "spec", "podManagementPolicy") == "Parallel" && !spec.onDelete()
	switch {
	case heldByPartition:
		return found
	case replacedAnyway:
		return nil
	}
	f := findingAt(object.RefOf(pod), mayHeal, "OldPodBlocksRollout",
		"this pod of the old revision blocks the rollout and must be deleted: "+found[0].Message)
	f.next = kubectlCommand(pod.GetNamespace(), "delete", "pod", pod.GetName())
	return []finding{f}
}
