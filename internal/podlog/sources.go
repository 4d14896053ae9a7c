package podlog

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
)

// Source is one run of one container, which has a log of its own.
type Source struct {
	Namespace, Pod, Container string
	UID                       types.UID
	Restarts                  int32
}

// Sources returns the latest run of each container that has started, init containers first, and those
// of them that are still running.
func Sources(pod *unstructured.Unstructured) (all, running []Source) {
	var status corev1.PodStatus
	content, _ := pod.Object["status"].(map[string]any)
	// The server has checked its shape.
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(content, &status)
	for _, c := range slices.Concat(status.InitContainerStatuses, status.ContainerStatuses) {
		source := Source{Namespace: pod.GetNamespace(), Pod: pod.GetName(), Container: c.Name, UID: pod.GetUID(), Restarts: c.RestartCount}
		if c.State.Running != nil {
			running = append(running, source)
		}
		// Between two runs the kubelet serves the log of the last.
		if c.State.Running != nil || c.State.Terminated != nil || c.LastTerminationState.Terminated != nil {
			all = append(all, source)
		}
	}
	return all, running
}
