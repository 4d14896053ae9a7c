package health

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"berth.dev/berth/object"
)

const reasonFailedCreate = "FailedCreate"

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

// podSet is the pods of a workload, by name.
type podSet struct {
	// maker is the object that creates the current pods; nil if there is none yet.
	maker   *unstructured.Unstructured
	current []*unstructured.Unstructured
	// outdated are a StatefulSet's pods of an earlier revision.
	outdated []*unstructured.Unstructured
	// leaving are being deleted, and can keep their successors waiting.
	leaving []*unstructured.Unstructured
	known   bool
}

func ownedBy(owner *unstructured.Unstructured, group, kind string, s Situation) ([]*unstructured.Unstructured, bool) {
	owned, known := s.Cluster.Owned(schema.GroupKind{Group: group, Kind: kind}, owner.GetNamespace(), owner.GetUID())
	return slices.SortedFunc(slices.Values(owned), func(a, b *unstructured.Unstructured) int {
		return cmp.Compare(a.GetName(), b.GetName())
	}), known
}

func podsOf(obj *unstructured.Unstructured, s Situation) podSet {
	kind, set := obj.GetKind(), podSet{maker: obj}
	switch kind {
	case "Pod":
		return podSet{current: []*unstructured.Unstructured{obj}, known: true}
	case "Deployment":
		return deploymentPods(obj, s)
	}
	var pods []*unstructured.Unstructured
	pods, set.known = ownedBy(obj, "", "Pod", s)
	for _, pod := range pods {
		switch {
		case pod.GetDeletionTimestamp() != nil && kind != "Job":
			set.leaving = append(set.leaving, pod)
		case ofCurrentRevision(pod, obj):
			set.current = append(set.current, pod)
		case kind == "StatefulSet":
			set.outdated = append(set.outdated, pod)
		}
	}
	if kind == "Job" { // the latest try tells most
		slices.SortStableFunc(set.current, func(a, b *unstructured.Unstructured) int {
			return b.GetCreationTimestamp().Compare(a.GetCreationTimestamp().Time)
		})
	}
	return set
}

func deploymentPods(obj *unstructured.Unstructured, s Situation) podSet {
	const revision = "deployment.kubernetes.io/revision"
	sets, known := ownedBy(obj, "apps", "ReplicaSet", s)
	if !known {
		return podSet{maker: obj} // it repeats its ReplicaSet's failure to create pods
	}
	for _, set := range sets {
		// While Recreate removes the old pods, their revision is still the latest.
		if annotationOf(set, revision) == annotationOf(obj, revision) && podsWanted(set) > 0 {
			return podsOf(set, s)
		}
	}
	return podSet{known: true}
}

func ofCurrentRevision(pod, owner *unstructured.Unstructured) bool {
	switch owner.GetKind() {
	case "StatefulSet":
		return labelOf(pod, "controller-revision-hash") == stringOf(owner, "status", "updateRevision")
	case "DaemonSet":
		return labelOf(pod, "pod-template-generation") == annotationOf(owner, "deprecated.daemonset.template.generation") ||
			stringOf(owner, "spec", "updateStrategy", "type") == "OnDelete"
	}
	return true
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

// creationFindings explains pods that the API server refuses to create.
func creationFindings(obj *unstructured.Unstructured, pods podSet, s Situation) []finding {
	refusal, refused := refusedCreation(obj, pods, s)
	if !refused {
		return nil
	}
	message := refusalOf(refusal.message)
	f := findingAt(object.RefOf(pods.maker), rarelyHeals, reasonFailedCreate, joinParts("cannot create pods", message)+referenceHint(obj, message, s))
	f.since, f.tried = refusal.first, refusal.last
	if obj.GetKind() == "Job" && partOf[jobCounts](obj, "status").Active > 0 {
		f.outlook = mayHeal // a Job under a quota works its way through, a few pods at a time
	}
	return append([]finding{f}, webhookFindings(message, s)...)
}

func refusedCreation(obj *unstructured.Unstructured, pods podSet, s Situation) (warningEvent, bool) {
	switch pods.maker.GetKind() {
	case "Deployment", "ReplicaSet", "ReplicationController":
		c := kubeConditionOf(pods.maker, "ReplicaFailure")
		if !c.holds() || c.Reason != reasonFailedCreate {
			return warningEvent{}, false
		}
		// The condition keeps the first refusal's words; the events have the latest.
		e, _ := warningsAbout(pods.maker, c.Transition.Time, s).fold(withReason(reasonFailedCreate))
		e.message, e.first = cmp.Or(e.message, c.Message), c.Transition.Time
		return e, true
	}
	start := attemptStart(obj, s)
	e, ok := warningsAbout(obj, start, s).fold(withReason(reasonFailedCreate))
	e.first = latestOf(e.first, start)
	overcome := slices.ContainsFunc(pods.current, func(pod *unstructured.Unstructured) bool {
		created := pod.GetCreationTimestamp().Time
		return created.After(e.last) || created.Equal(e.last) && !lacksPods(obj, pods)
	})
	return e, ok && !overcome && (pods.known || lacksPods(obj, pods))
}

// lacksPods reports whether, by its own counters, a workload has pods to create.
func lacksPods(obj *unstructured.Unstructured, pods podSet) bool {
	switch obj.GetKind() {
	case "Job":
		return partOf[jobCounts](obj, "status").Active == 0
	case "DaemonSet":
		scheduled, _ := leafOf[int64](obj, "status", "currentNumberScheduled")
		return scheduled < podsWanted(obj)
	}
	// An ordered StatefulSet makes no further pod while one is not ready.
	starting := slices.ContainsFunc(pods.current, func(pod *unstructured.Unstructured) bool { return !kubeConditionOf(pod, "Ready").holds() })
	return !starting && partOf[rolloutStatus](obj, "status").Replicas < podsWanted(obj)
}

// refusalOf strips what a controller says before the server's answer, and the
// name of the pod, which is new at each attempt.
func refusalOf(message string) string {
	message = strings.TrimPrefix(message, "Error creating: ")
	if _, answer, ok := strings.Cut(message, " failed error: "); ok {
		message = answer
	}
	if _, why, ok := strings.Cut(message, `" is forbidden: `); ok && strings.HasPrefix(message, `pods "`) {
		return why
	}
	return message
}
