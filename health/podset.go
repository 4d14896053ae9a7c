package health

import (
	"cmp"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// podSet is the pods of a workload, by name.
type podSet struct {
	// controller is the object that creates the current pods; nil if there is none yet.
	controller *unstructured.Unstructured
	current    []*unstructured.Unstructured
	// outdated are a StatefulSet's pods of an earlier revision.
	outdated []*unstructured.Unstructured
	// terminating are being deleted, which can delay their replacements.
	terminating []*unstructured.Unstructured
	known       bool
}

func ownedBy(owner *unstructured.Unstructured, group, kind string, s Situation) ([]*unstructured.Unstructured, bool) {
	owned, known := s.Cluster.Owned(schema.GroupKind{Group: group, Kind: kind}, owner.GetNamespace(), owner.GetUID())
	return slices.SortedFunc(slices.Values(owned), func(a, b *unstructured.Unstructured) int {
		return cmp.Compare(a.GetName(), b.GetName())
	}), known
}

func podsOf(obj *unstructured.Unstructured, s Situation) podSet {
	kind, set := obj.GetKind(), podSet{controller: obj}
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
			set.terminating = append(set.terminating, pod)
		case ofCurrentRevision(pod, obj):
			set.current = append(set.current, pod)
		case kind == "StatefulSet":
			set.outdated = append(set.outdated, pod)
		}
	}
	if kind == "Job" { // the newest pod is the most relevant
		slices.SortStableFunc(set.current, func(a, b *unstructured.Unstructured) int {
			return b.GetCreationTimestamp().Compare(a.GetCreationTimestamp().Time)
		})
	}
	return set
}

func deploymentPods(obj *unstructured.Unstructured, s Situation) podSet {
	sets, known := ownedBy(obj, "apps", "ReplicaSet", s)
	if !known {
		return podSet{controller: obj} // it repeats its ReplicaSet's failure to create pods
	}
	if i := slices.IndexFunc(sets, func(set *unstructured.Unstructured) bool { return isCurrentSet(set, obj) }); i >= 0 && podsWanted(sets[i]) > 0 {
		return podsOf(sets[i], s)
	}
	// Recreate makes no pod until the old ones are gone.
	pods := podSet{known: true}
	for _, set := range sets {
		pods.terminating = append(pods.terminating, podsOf(set, s).terminating...)
	}
	return pods
}

// isCurrentSet compares templates, as the controller does. The revision alone
// still names the old set while a change is first scaled, rolled back or recreated.
func isCurrentSet(set, deployment *unstructured.Unstructured) bool {
	const revision = "deployment.kubernetes.io/revision"
	return annotationOf(set, revision) == annotationOf(deployment, revision) && equality.Semantic.DeepEqual(templateOf(set), templateOf(deployment))
}

func templateOf(obj *unstructured.Unstructured) corev1.PodTemplateSpec {
	template := decodeAt[corev1.PodTemplateSpec](obj, "spec", "template")
	delete(template.Labels, appsv1.DefaultDeploymentUniqueLabelKey)
	return template
}

func ofCurrentRevision(pod, owner *unstructured.Unstructured) bool {
	switch owner.GetKind() {
	case "StatefulSet":
		return labelOf(pod, "controller-revision-hash") == stringOf(owner, "status", "updateRevision")
	case "DaemonSet":
		// After a rollback, pods of an earlier generation can have the current template.
		scheduled, _ := valueAt[int64](owner, "status", "currentNumberScheduled")
		updated, _ := valueAt[int64](owner, "status", "updatedNumberScheduled")
		return scheduled > 0 && updated == scheduled ||
			labelOf(pod, "pod-template-generation") == annotationOf(owner, "deprecated.daemonset.template.generation") ||
			stringOf(owner, "spec", "updateStrategy", "type") == "OnDelete"
	}
	return true
}
