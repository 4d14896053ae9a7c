package health

import (
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// assessExpansion holds a StatefulSet that passes until the PVCs of its pods have their size.
func assessExpansion(set *unstructured.Unstructured, v Verdict, s Situation) Verdict {
	if !s.Expanding || !v.State.Passes() {
		return v
	}
	pvcs, known := s.Cluster.List(schema.GroupKind{Kind: "PersistentVolumeClaim"}, set.GetNamespace())
	if !known {
		return verdictf(Unverified, "PVCsNotRead", "its PVCs cannot be read to see whether they have grown")
	}
	spec, inUse := decodeAt[appsv1.StatefulSetSpec](set, "spec"), map[string]bool{}
	var first int64
	if spec.Ordinals != nil {
		first = int64(spec.Ordinals.Start)
	}
	for i := range podsWanted(set) {
		for _, template := range spec.VolumeClaimTemplates {
			inUse[fmt.Sprintf("%s-%s-%d", template.Name, set.GetName(), first+i)] = true
		}
	}
	severity := func(v Verdict) int { return slices.Index([]State{Ready, Paused, Unverified, Pending, Failed}, v.State) }
	for _, pvc := range pvcs {
		if !inUse[pvc.GetName()] {
			continue
		}
		if size := assessSize(pvc, judgeSize(pvc), s); severity(size) > severity(v) {
			v = size
			v.Message = "PVC " + pvc.GetName() + " " + size.Message
		}
	}
	return v
}
