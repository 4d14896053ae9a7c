package health

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"berth.dev/berth/object"
)

var (
	serviceKind = schema.GroupKind{Kind: "Service"}
	podKind     = schema.GroupKind{Kind: "Pod"}
)

// Index holds the Services and workloads of an instance, so that selectors and ports can be
// checked without a request. The zero value is empty.
type Index struct {
	services    map[object.Ref]*unstructured.Unstructured
	byNamespace map[string][]workload
	byLabel     map[namespacedLabel][]workload
}

type namespacedLabel struct{ namespace, key, value string }

// NewIndex indexes objects, which must have their namespaces set and must not change afterwards.
func NewIndex(objs []*unstructured.Unstructured) *Index {
	x := &Index{map[object.Ref]*unstructured.Unstructured{}, map[string][]workload{}, map[namespacedLabel][]workload{}}
	for _, obj := range objs {
		if ref := object.RefOf(obj); ref.GroupKind() == serviceKind {
			x.services[ref] = obj
		} else if w, ok := workloadOf(obj); ok {
			x.byNamespace[ref.Namespace] = append(x.byNamespace[ref.Namespace], w)
			for key, value := range w.labels {
				label := namespacedLabel{ref.Namespace, key, value}
				x.byLabel[label] = append(x.byLabel[label], w)
			}
		}
	}
	return x
}

// selectedBy returns the workloads whose pods a Service will select.
func (x *Index) selectedBy(service *unstructured.Unstructured) []workload {
	selector, namespace := selectorOf(service), service.GetNamespace()
	if len(selector) == 0 {
		return nil
	}
	candidates := x.byNamespace[namespace]
	for key, value := range selector {
		if labelled := x.byLabel[namespacedLabel{namespace, key, value}]; len(labelled) > 0 && len(labelled) < len(candidates) {
			candidates = labelled
		}
	}
	return slices.DeleteFunc(slices.Clone(candidates), func(w workload) bool { return !w.matches(selector) })
}

// ownerOf returns the workload of the instance that a pod belongs to.
func (x *Index) ownerOf(pod workload) (workload, bool) {
	workloads := x.byNamespace[pod.ref.Namespace]
	if i := slices.IndexFunc(workloads, func(w workload) bool { return pod.belongsTo(w.ref) }); i >= 0 {
		return workloads[i], true
	}
	return workload{}, false
}

// selectorOf is empty for a Service whose endpoints do not come from pods.
func selectorOf(service *unstructured.Unstructured) map[string]string {
	if stringOf(service, "spec", "type") == "ExternalName" {
		return nil
	}
	selector, _, _ := unstructured.NestedNullCoercingStringMap(service.Object, "spec", "selector")
	return selector
}

// workload is a pod, or an object with a pod template. That includes custom kinds such as a Rollout.
type workload struct {
	ref    object.Ref
	obj    *unstructured.Unstructured
	labels map[string]string
	// template is the pod or the pod template.
	template *unstructured.Unstructured
	// owner is, for a pod, the object that was applied to create it. It has no group.
	owner object.Ref
}

func workloadOf(obj *unstructured.Unstructured) (workload, bool) {
	w := workload{ref: object.RefOf(obj), obj: obj, template: obj}
	isPod := w.ref.GroupKind() == podKind
	if !isPod {
		template, ok := valueAt[map[string]any](obj, "spec", "template")
		if !ok {
			template, _ = valueAt[map[string]any](obj, "spec", "jobTemplate", "spec", "template")
		}
		w.template = &unstructured.Unstructured{Object: template}
	}
	if _, ok := valueAt[[]any](w.template, "spec", "containers"); !ok {
		return workload{}, false
	}
	w.labels, w.owner = w.template.GetLabels(), w.ref
	if !isPod {
		return w, true
	}
	if controller := metav1.GetControllerOfNoCopy(obj); controller != nil {
		w.owner.Kind, w.owner.Name = controller.Kind, controller.Name
		for kind, label := range map[string]string{"Deployment": appsv1.DefaultDeploymentUniqueLabelKey, "Rollout": "rollouts-pod-template-hash"} {
			if name, ok := strings.CutSuffix(controller.Name, "-"+w.labels[label]); ok && controller.Kind == "ReplicaSet" {
				w.owner.Kind, w.owner.Name = kind, name
			}
		}
	}
	return w, true
}

func (w workload) belongsTo(ref object.Ref) bool {
	return w.owner.Kind == ref.Kind && w.owner.Name == ref.Name
}

func (w workload) matches(selector map[string]string) bool {
	for key, value := range selector {
		if have, ok := w.labels[key]; (!ok || have != value) && !w.controllerAdds(key, value) {
			return false
		}
	}
	return len(selector) > 0
}

// controllerAdds reports whether Kubernetes gives one of the workload's pods a label that is not in the template.
func (w workload) controllerAdds(key, value string) bool {
	switch key {
	case appsv1.StatefulSetPodNameLabel, appsv1.PodIndexLabel:
		ordinal, err := strconv.ParseInt(strings.TrimPrefix(value, w.ref.Name+"-"), 10, 64)
		index := ordinal - firstOrdinal(w.obj)
		return w.ref.Kind == "StatefulSet" && err == nil && index >= 0 && index < podsWanted(w.obj)
	case batchv1.JobNameLabel, "job-name":
		return w.ref.Kind == "Job" && value == w.ref.Name
	}
	return false
}

// mayNotServe reports whether the template says little about the pods that will keep running:
// those of a Job end, and a paused or partial update leaves old ones in place.
func (w workload) mayNotServe() bool {
	spec := decodeAt[rolloutSpec](w.obj, "spec")
	return w.ref.Group == batchv1.GroupName || spec.Paused || spec.onDelete() || spec.UpdateStrategy.RollingUpdate.Partition > 0
}

// portNames returns the named ports of a protocol that a Service can target.
func (w workload) portNames(protocol string) []string {
	var names []string
	for _, list := range [...]string{"containers", "initContainers"} {
		for _, container := range objectsAt(w.template, "spec", list) {
			if list == "initContainers" && stringOf(container, "restartPolicy") != "Always" {
				continue
			}
			for _, port := range objectsAt(container, "ports") {
				if name := stringOf(port, "name"); name != "" && cmp.Or(stringOf(port, "protocol"), "TCP") == protocol {
					names = append(names, name)
				}
			}
		}
	}
	return names
}

// Backends is what a Service selected before a change of the input disconnected it. It is meant
// to be stored, so that a retry fails like the first run.
type Backends struct {
	Selector  map[string]string `json:"selector,omitempty"`
	Workloads []object.Ref      `json:"workloads,omitempty"`
}

// LostBackends compares the live objects before a run with its input. It returns what a Service
// selected before, if the change may leave it with no pod, and otherwise nil.
func LostBackends(service object.Ref, before, input *Index) *Backends {
	was, is := before.services[service], input.services[service]
	if was == nil || is == nil || len(selectorOf(was)) == 0 || len(selectorOf(is)) == 0 {
		return nil
	}
	selected := input.selectedBy(is)
	if slices.ContainsFunc(selected, func(w workload) bool { return !w.mayNotServe() }) {
		return nil
	}
	lost, changed := &Backends{Selector: selectorOf(was)}, !maps.Equal(selectorOf(was), selectorOf(is))
	for _, w := range before.selectedBy(was) {
		if w.ref.Group != batchv1.GroupName {
			lost.Workloads = append(lost.Workloads, w.ref)
			changed = changed || !slices.ContainsFunc(selected, func(still workload) bool { return still.ref == w.ref })
		}
	}
	if !changed {
		return nil
	}
	return lost
}
