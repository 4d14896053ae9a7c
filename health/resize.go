package health

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"berth.dev/berth/object"
)

const (
	reasonNoResizer        = "NoResizer"
	reasonResizeOnNode     = "FileSystemResizePending"
	reasonResizeInfeasible = "ResizeInfeasible"
)

// judgeSize compares the capacity of a bound PVC with its request.
func judgeSize(pvc *unstructured.Unstructured) Verdict {
	status := decodeAt[corev1.PersistentVolumeClaimStatus](pvc, "status")
	resources := decodeAt[corev1.VolumeResourceRequirements](pvc, "spec", "resources")
	want, have := resources.Requests.Storage(), status.Capacity.Storage()
	if have.IsZero() || have.Cmp(*want) >= 0 {
		return verdictf(Ready, "", "bound")
	}
	size := fmt.Sprintf("has %s of the %s requested", have, want)
	step := status.AllocatedResourceStatuses[corev1.ResourceStorage]
	// After the request has changed again, the step is still about the size before.
	current := status.AllocatedResources.Storage().Cmp(*want) == 0
	controller, node := kubeConditionOf(pvc, "ControllerResizeError"), kubeConditionOf(pvc, "NodeResizeError")
	switch {
	case current && (step == corev1.PersistentVolumeClaimControllerResizeInfeasible || step == corev1.PersistentVolumeClaimNodeResizeInfeasible):
		return verdictf(Pending, reasonResizeInfeasible, "%s", joinParts(size, "the storage driver rejects this size", controller.Message, node.Message))
	case controller.isTrue():
		return verdictf(Pending, controller.Type, "%s", joinParts(size, controller.Message))
	case node.isTrue():
		return verdictf(Pending, node.Type, "%s", joinParts(size, node.Message))
	case step == corev1.PersistentVolumeClaimNodeResizePending, step == "" && kubeConditionOf(pvc, reasonResizeOnNode).isTrue():
		return verdictf(Paused, reasonResizeOnNode, "%s: the file system grows when a pod mounts it", size)
	case step != "", kubeConditionOf(pvc, "Resizing").isTrue():
		return verdictf(Pending, "Resizing", "%s: the volume is being resized", size)
	}
	return verdictf(Unverified, reasonNoResizer, "%s: no resizer has started on it; check that its CSI driver runs one", size)
}

func assessSize(pvc *unstructured.Unstructured, v Verdict, s Situation) Verdict {
	switch v.Reason {
	case reasonNoResizer:
		return pendingDuringGrace(pvc, v, s)
	case reasonResizeInfeasible:
		f := findingAt(object.RefOf(pvc), persistent, v.Reason, "request a size that the storage driver accepts")
		f.since = specChangeTime(pvc, s)
		return withFindings(v, []finding{f}, s)
	case reasonResizeOnNode:
		pods, known := activePods(pvc.GetNamespace(), s)
		if !known {
			return pendingDuringGrace(pvc, v, s)
		}
		if i := slices.IndexFunc(pods, func(pod workload) bool { return mounts(pod.obj, pvc) }); i >= 0 {
			v.State, v.Message = Pending, v.Message+"; waiting for the kubelet of Pod/"+pods[i].ref.Name
		}
	}
	return v
}

func mounts(pod, pvc *unstructured.Unstructured) bool {
	return stringOf(pod, "spec", "nodeName") != "" &&
		slices.ContainsFunc(object.References(pod), func(ref object.Reference) bool { return ref.Ref == object.RefOf(pvc) })
}
