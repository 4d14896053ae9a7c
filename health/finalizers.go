package health

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"berth.dev/berth/object"
)

// finalizerFindings says what holds an object that is being deleted.
func finalizerFindings(obj *unstructured.Unstructured) []finding {
	ref := object.RefOf(obj)
	var found []finding
	for _, name := range obj.GetFinalizers() {
		found = append(found, findingAt(ref, transient, "Finalizer", "held by the finalizer "+name+": "+finalizerMeaning(name)))
	}
	if ref.Group != "" || ref.Kind != "Namespace" {
		return found
	}
	for _, conditionType := range [...]string{
		"NamespaceDeletionDiscoveryFailure", "NamespaceDeletionContentFailure", "NamespaceFinalizersRemaining", "NamespaceContentRemaining",
	} {
		if c := kubeConditionOf(obj, conditionType); c.isTrue() {
			found = append(found, findingAt(ref, transient, conditionType, joinParts(c.Message)))
		}
	}
	return found
}

func finalizerMeaning(name string) string {
	switch name {
	case "kubernetes.io/pvc-protection":
		return "a pod still uses the PVC"
	case "kubernetes.io/pv-protection":
		return "a PVC is still bound to the PV"
	case "foregroundDeletion":
		return "the objects it owns are not gone yet"
	case "customresourcecleanup.apiextensions.k8s.io":
		return "objects of this kind are not gone yet"
	case "service.kubernetes.io/load-balancer-cleanup":
		return "its load balancer is not gone yet"
	}
	return "check that the controller which removes it is running"
}
