package health

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func judgePod(obj *unstructured.Unstructured) Verdict {
	switch phase := stringOf(obj, "status", "phase"); {
	case phase == "Succeeded":
		return verdictf(Ready, "", "completed")
	case phase == "Failed":
		reason := cmp.Or(stringOf(obj, "status", "reason"), "PodFailed")
		return verdictf(Failed, reason, "%s", joinParts("the pod has failed", stringOf(obj, "status", "message")))
	case kubeConditionOf(obj, "Ready").isTrue():
		return verdictf(Ready, "", "running")
	}
	v := verdictf(Pending, "PodNotReady", "not ready")
	// The pod's own status names most causes, so no cluster is needed for them.
	if found := podFindings(obj, Situation{Cluster: noCluster{}}); len(found) > 0 {
		v.Reason, v.Message = found[0].Reason, found[0].Message
		if found[0].severity == fatal {
			v.State = Failed
		}
	}
	return v
}

// assessPod ignores a status that is about an image which the run has replaced in place. A pod's
// observedGeneration is updated before its containers are.
func assessPod(obj *unstructured.Unstructured, v Verdict, s Situation) Verdict {
	if s.Before == nil || s.Before.GetUID() != obj.GetUID() || hasFinished(obj) {
		return assessWorkload(obj, v, s)
	}
	before := viewPod(s.Before, s).containers
	for _, c := range viewPod(obj, s).containers {
		if slices.ContainsFunc(before, c.awaitsNewImage) {
			return verdictf(Pending, reasonRollingOut, "%s still has its old image", c.title())
		}
	}
	return assessWorkload(obj, v, s)
}

func hasFinished(pod *unstructured.Unstructured) bool {
	phase := corev1.PodPhase(stringOf(pod, "status", "phase"))
	return phase == corev1.PodSucceeded || phase == corev1.PodFailed
}
