package health

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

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
