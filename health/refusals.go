package health

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"berth.dev/berth/object"
)

const reasonFailedCreate = "FailedCreate"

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

// replicaSetRefusal explains a Deployment whose ReplicaSet the API server
// refuses. Its controller then leaves the generation unobserved.
func replicaSetRefusal(obj *unstructured.Unstructured) []finding {
	c := kubeConditionOf(obj, "Progressing")
	if c.Reason != "ReplicaSetCreateError" {
		return nil
	}
	_, answer, _ := strings.Cut(c.Message, `": `)
	f := findingAt(object.RefOf(obj), rarelyHeals, reasonFailedCreate, joinParts("cannot create its ReplicaSet", refusalOf(answer)))
	f.since = c.Updated.Time
	return []finding{f}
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
	if _, why, ok := strings.Cut(message, `" is forbidden: `); ok && (strings.HasPrefix(message, `pods "`) || strings.HasPrefix(message, `replicasets.apps "`)) {
		return why
	}
	return message
}
