package health

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"berth.dev/berth/object"
)

const reasonFailedCreate = "FailedCreate"

// creationFindings explains pods that the API server rejects.
func creationFindings(obj *unstructured.Unstructured, pods podSet, s Situation) []finding {
	failure, failed := lastFailedCreate(obj, pods, s)
	if !failed {
		return nil
	}
	message := apiErrorIn(failure.message)
	f := findingAt(object.RefOf(pods.controller), persistent, reasonFailedCreate, joinParts("cannot create pods", message)+referenceHint(obj, message, s))
	f.since, f.lastAttempt = failure.first, failure.last
	if obj.GetKind() == "Job" && decodeAt[jobCounts](obj, "status").Active > 0 {
		f.severity = transient // a Job under a quota works its way through, a few pods at a time
	}
	awaitFreedQuota(&f, obj.GetNamespace(), s)
	return append([]finding{f}, webhookFindings(message, s)...)
}

// replicaSetCreateError explains a Deployment whose ReplicaSet the API server rejects. Its
// controller then leaves the generation unobserved.
func replicaSetCreateError(obj *unstructured.Unstructured) []finding {
	c := kubeConditionOf(obj, "Progressing")
	if c.Reason != "ReplicaSetCreateError" {
		return nil
	}
	_, answer, _ := strings.Cut(c.Message, `": `)
	f := findingAt(object.RefOf(obj), persistent, reasonFailedCreate, joinParts("cannot create its ReplicaSet", apiErrorIn(answer)))
	f.since = c.Updated.Time
	return []finding{f}
}

func lastFailedCreate(obj *unstructured.Unstructured, pods podSet, s Situation) (warningEvent, bool) {
	switch pods.controller.GetKind() {
	case "Deployment", "ReplicaSet", "ReplicationController":
		c := kubeConditionOf(pods.controller, "ReplicaFailure")
		if !c.isTrue() || c.Reason != reasonFailedCreate {
			return warningEvent{}, false
		}
		// The condition keeps the first error message; the events have the latest.
		e, _ := warningsAbout(pods.controller, c.Transition.Time, s).fold(withReason(reasonFailedCreate))
		e.message, e.first = cmp.Or(e.message, c.Message), c.Transition.Time
		return e, true
	}
	start := specChangeTime(obj, s)
	e, ok := warningsAbout(obj, start, s).fold(withReason(reasonFailedCreate))
	e.first = latestOf(e.first, start)
	resolved := slices.ContainsFunc(pods.current, func(pod *unstructured.Unstructured) bool {
		created := pod.GetCreationTimestamp().Time
		return created.After(e.last) || created.Equal(e.last) && !lacksPods(obj, pods)
	})
	return e, ok && !resolved && (pods.known || lacksPods(obj, pods))
}

// lacksPods reports whether, by its own counters, a workload has pods to create.
func lacksPods(obj *unstructured.Unstructured, pods podSet) bool {
	switch obj.GetKind() {
	case "Job":
		return decodeAt[jobCounts](obj, "status").Active == 0
	case "DaemonSet":
		scheduled, _ := valueAt[int64](obj, "status", "currentNumberScheduled")
		return scheduled < podsWanted(obj)
	}
	// An ordered StatefulSet makes no further pod while one is not ready.
	starting := slices.ContainsFunc(pods.current, func(pod *unstructured.Unstructured) bool { return !kubeConditionOf(pod, "Ready").isTrue() })
	return !starting && decodeAt[rolloutStatus](obj, "status").Replicas < podsWanted(obj)
}

// apiErrorIn strips the controller's prefix from an API error, and the name of the pod, which is
// new at each attempt.
func apiErrorIn(message string) string {
	message = strings.TrimPrefix(message, "Error creating: ")
	if _, answer, ok := strings.Cut(message, " failed error: "); ok {
		message = answer
	}
	if _, why, ok := strings.Cut(message, `" is forbidden: `); ok && (strings.HasPrefix(message, `pods "`) || strings.HasPrefix(message, `replicasets.apps "`)) {
		return why
	}
	return message
}
