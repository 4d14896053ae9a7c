package health

import (
	"cmp"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"berth.dev/berth/object"
)

// finalizerFindings says what holds an object that is being deleted.
func finalizerFindings(obj *unstructured.Unstructured) []finding {
	ref := object.RefOf(obj)
	var found []finding
	for _, name := range obj.GetFinalizers() {
		meaning := cmp.Or(finalizerMeanings[name], "check that the controller which removes it is running")
		found = append(found, findingAt(ref, transient, "Finalizer", "held by the finalizer "+name+": "+meaning))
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

var finalizerMeanings = map[string]string{
	"kubernetes.io/pvc-protection":                "a pod still uses the PVC",
	"kubernetes.io/pv-protection":                 "a PVC is still bound to the PV",
	"foregroundDeletion":                          "the objects it owns are not gone yet",
	"customresourcecleanup.apiextensions.k8s.io":  "objects of this kind are not gone yet",
	"service.kubernetes.io/load-balancer-cleanup": "its load balancer is not gone yet",
}
