package object

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// PodSpecPath returns the dotted path at which a Pod, or one of Kubernetes' own
// workloads, keeps the spec of its pods, or "" for any other kind.
func PodSpecPath(kind schema.GroupKind) string {
	switch group := kind.Group; {
	case group == "" && kind.Kind == "Pod":
		return "spec"
	case group == "" && kind.Kind == "PodTemplate":
		return "template.spec"
	case group == "batch" && kind.Kind == "CronJob":
		return "spec.jobTemplate.spec.template.spec"
	case group == "apps", group == "batch", group == "" && kind.Kind == "ReplicationController":
		return "spec.template.spec"
	}
	return ""
}

// PodSpec returns what is at the [PodSpecPath] of obj. It is part of obj, not a copy.
func PodSpec(obj *unstructured.Unstructured) (map[string]any, bool) {
	path := PodSpecPath(schema.GroupKind{Group: groupOf(obj), Kind: obj.GetKind()})
	if path == "" {
		return nil, false
	}
	spec := fields(obj.Object).at(path)
	return spec, spec != nil
}

// Images returns the images that the pods of obj run, sorted, each once.
func Images(obj *unstructured.Unstructured) []string {
	spec, _ := PodSpec(obj)
	var images []string
	fields(spec).eachContainer(func(container fields) {
		if image := container.text("image"); image != "" {
			images = append(images, image)
		}
	})
	slices.Sort(images)
	return slices.Compact(images)
}

func (f fields) eachContainer(visit func(fields)) {
	f.each("initContainers", visit)
	f.each("containers", visit)
}
