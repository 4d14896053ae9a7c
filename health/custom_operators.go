package health

import (
	"path"
	"strconv"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"berth.dev/berth/object"
)

// operatorChecks follow up a passing verdict on the kinds whose own status can be good before a
// change is through.
var operatorChecks = map[schema.GroupKind]func(*unstructured.Unstructured, Verdict, Situation) Verdict{
	{Group: "argoproj.io", Kind: "Rollout"}:        assessWorkloadRef,
	{Group: "postgresql.cnpg.io", Kind: "Cluster"}: assessPostgresImage,
}

// assessWorkloadRef holds a Rollout that takes its pod template from another object until it has
// observed that object's generation. Such a change leaves the Rollout's own generation alone.
func assessWorkloadRef(rollout *unstructured.Unstructured, v Verdict, s Situation) Verdict {
	target := func(field string) string { return stringOf(rollout, "spec", "workloadRef", field) }
	kind := schema.FromAPIVersionAndKind(target("apiVersion"), target("kind"))
	ref := object.Ref{Group: kind.Group, Kind: kind.Kind, Namespace: rollout.GetNamespace(), Name: target("name")}
	if ref.Name == "" {
		return v
	}
	source, state := s.applied(ref)
	if state == "" {
		source, _ = s.Cluster.Get(ref)
	}
	observed, _ := strconv.ParseInt(stringOf(rollout, "status", "workloadObservedGeneration"), 10, 64)
	if source != nil && observed < source.GetGeneration() {
		waiting := verdictf(Pending, reasonNotObserved, "its controller has not observed generation %d of %s/%s", source.GetGeneration(), ref.Kind, ref.Name)
		waiting.Rule = v.Rule
		return waiting
	}
	return v
}

// assessPostgresImage compares the instances of a CloudNativePG cluster with status.image, which
// the operator sets while the phase is still healthy and before it restarts any of them.
func assessPostgresImage(cluster *unstructured.Unstructured, v Verdict, s Situation) Verdict {
	image := stringOf(cluster, "status", "image")
	_, fromCatalog := valueAt[map[string]any](cluster, "spec", "imageCatalogRef")
	if v.State == Paused || image == "" || !s.unconfirmed() && !fromCatalog {
		return v
	}
	pods, known := ownedBy(cluster, "", "Pod", s)
	if !known && s.Before != nil && !unchangedAt(cluster, s.Before, "status", "image") {
		v.State, v.Reason, v.Message = Unverified, "PodsNotRead", "its image has changed, and pods cannot be read to see whether they run it"
		return pendingDuringGrace(cluster, v, s)
	}
	for _, pod := range pods {
		for _, container := range objectsAt(pod, "spec", "containers") {
			// A webhook may have put a mirror in place of the registry.
			if running := stringOf(container, "image"); stringOf(container, "name") == "postgres" && path.Base(running) != path.Base(image) {
				v.State, v.Reason, v.Message = Pending, reasonRollingOut, "Pod/"+pod.GetName()+" still runs "+running
				return v
			}
		}
	}
	return v
}
