package health

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
)

const (
	reasonCrashLoop   = "CrashLoopBackOff"
	reasonImagePull   = "ImagePullBackOff"
	reasonOutOfMemory = "OOMKilled"
	reasonConfigError = "CreateContainerConfigError"
)

// podContainer is one container of a pod, with its spec and its status.
type podContainer struct {
	pod    *podView
	spec   containerSpec
	status corev1.ContainerStatus
	init   bool
}

type containerSpec struct {
	Name           string    `json:"name"`
	Image          string    `json:"image"`
	RestartPolicy  string    `json:"restartPolicy"`
	ReadinessProbe *struct{} `json:"readinessProbe"`
	Resources      struct {
		Limits corev1.ResourceList `json:"limits"`
	} `json:"resources"`
}

// isLongRunning is true for app containers and sidecars, and false for other init containers.
func (c podContainer) isLongRunning() bool {
	return !c.init || c.spec.RestartPolicy == string(corev1.ContainerRestartPolicyAlways)
}

// awaitsNewImage reports whether the container's image differs from that of before, and the kubelet
// has not restarted it yet.
func (c podContainer) awaitsNewImage(before podContainer) bool {
	is, was := c.status, before.status
	done := !c.restartsAfterSuccess() && is.State.Terminated != nil
	return is.Name == was.Name && c.spec.Image != before.spec.Image && !done &&
		is.Image == was.Image && is.ContainerID == was.ContainerID && equality.Semantic.DeepEqual(is.State, was.State)
}

func (c podContainer) title() string {
	if c.init {
		return "init container " + c.status.Name
	}
	return "container " + c.status.Name
}

func (c podContainer) finding(o severity, reason, message string) finding {
	f := c.pod.finding(o, reason, c.title()+" "+message)
	if initialized := kubeConditionOf(c.pod.obj, "Initialized"); !c.init && initialized.isTrue() {
		f.since = latestOf(f.since, initialized.Transition.Time)
	}
	return f
}

func (c podContainer) withLogs(f finding, previous bool) finding {
	f.Container, f.Previous = c.status.Name, previous
	f.next = kubectlCommand(f.Namespace, "logs", f.Name, "-c", f.Container)
	if previous {
		f.next = append(f.next, "--previous")
	}
	return f
}

// findings returns what keeps the container from being ready.
func (c podContainer) findings() []finding {
	state, last := c.status.State, c.status.LastTerminationState.Terminated
	switch {
	case state.Waiting != nil:
		return c.waiting(state.Waiting)
	case state.Terminated != nil:
		if state.Terminated.ExitCode == 0 && !c.restartsAfterSuccess() {
			return nil
		}
		return c.crashed(state.Terminated, false)
	case state.Running == nil || c.status.Ready && c.isLongRunning():
		return nil
	}
	started := state.Running.StartedAt.Time
	readySince := kubeConditionOf(c.pod.obj, "ContainersReady").Transition.After(started.Add(timeResolution))
	if last != nil && !readySince {
		return c.crashed(last, true)
	}
	if probe := c.failingProbe(started); probe != nil {
		return probe
	}
	if !c.isLongRunning() {
		return []finding{c.withLogs(c.finding(normal, "PodInitializing", "is still running"), false)}
	}
	return []finding{c.finding(normal, "ContainersNotReady", "is running and has not passed its probes yet")}
}

func (c podContainer) restartsAfterSuccess() bool {
	policy := cmp.Or(c.spec.RestartPolicy, c.pod.restartPolicy())
	return c.isLongRunning() && policy == string(corev1.RestartPolicyAlways) && !c.pod.ended() &&
		// A sidecar is stopped on purpose when the rest of a Job's pod is done.
		(!c.init || c.pod.restartPolicy() == policy)
}

func (c podContainer) waiting(state *corev1.ContainerStateWaiting) []finding {
	last := c.status.LastTerminationState.Terminated
	if c.beingSetUp() {
		if last != nil && last.ExitCode != 0 {
			return c.crashed(last, true)
		}
		return nil
	}
	switch state.Reason {
	case reasonCrashLoop, "RunContainerError":
		if last != nil {
			return c.crashed(last, true)
		}
		f := c.finding(persistent, state.Reason, joinParts("keeps failing", state.Message))
		f.foldKey = c.title()
		return []finding{c.withLogs(f, true)}
	case "ErrImagePull", reasonImagePull, "RegistryUnavailable", "SignatureValidationFailed":
		return []finding{c.cannotPull(state)}
	case "InvalidImageName":
		return []finding{c.finding(fatal, state.Reason, joinParts(fmt.Sprintf("has the invalid image name %q", c.image()), state.Message))}
	case reasonConfigError, "CreateContainerError", "ErrImageNeverPull", "ImageInspectError":
		return []finding{c.finding(persistent, state.Reason, joinParts("cannot be created", state.Message))}
	}
	return []finding{c.finding(transient, state.Reason, joinParts("cannot start", state.Message))}
}

// beingSetUp reports whether the container waits for nothing but the kubelet,
// which gives no reason between creating it and starting it.
func (c podContainer) beingSetUp() bool {
	waiting := c.status.State.Waiting
	return waiting != nil && slices.Contains([]string{"", "ContainerCreating", "PodInitializing"}, waiting.Reason)
}

func (c podContainer) image() string { return cmp.Or(c.spec.Image, c.status.Image) }

// cannotPull gives the same finding for ErrImagePull and ImagePullBackOff, because the kubelet
// alternates between them.
func (c podContainer) cannotPull(state *corev1.ContainerStateWaiting) finding {
	failure, recorded := c.pod.warnings().fold(func(e warningEvent) bool {
		return strings.HasPrefix(e.message, fmt.Sprintf("Failed to pull image %q", c.image())) ||
			c.concerns(e) && strings.HasPrefix(e.message, "Failed to pull image ")
	})
	detail := pullError(state.Message)
	if recorded {
		detail = pullError(failure.message)
	}
	f := c.finding(persistent, reasonImagePull, joinParts(fmt.Sprintf("cannot pull image %q", c.image()), detail))
	f.foldKey = c.title() + c.image()
	f.since = latestOf(f.since, failure.first)
	// Outside the back-off the state itself shows a fresh failure, which matters
	// because the kubelet drops events once it has sent many.
	if state.Reason == reasonImagePull {
		f.lastAttempt = failure.last
	}
	return f
}

// pullError strips what the kubelet and the runtime wrap around a registry's answer.
func pullError(message string) string {
	for _, wrapper := range [...]string{"Back-off pulling image ", "Failed to pull image "} {
		if strings.HasPrefix(message, wrapper) {
			_, message, _ = strings.Cut(message, `": `)
		}
	}
	message = strings.TrimPrefix(message, "ErrImagePull: ")
	if strings.HasPrefix(message, "rpc error: ") {
		_, message, _ = strings.Cut(message, " desc = ")
	}
	for _, wrapper := range [...]string{"failed to pull and unpack image ", "failed to resolve reference "} {
		if _, rest, ok := strings.Cut(message, `": `); ok && strings.HasPrefix(message, wrapper) {
			message = rest
		}
	}
	return message
}

// failingProbe never fails a pod: a slow starter fails its probes too.
func (c podContainer) failingProbe(since time.Time) []finding {
	e, ok := c.pod.warnings().fold(func(e warningEvent) bool {
		return e.reason == "Unhealthy" && c.concerns(e) && !e.last.Before(since)
	})
	if !ok {
		return nil
	}
	f := c.finding(transient, e.reason, joinParts("is unhealthy", e.message))
	f.foldKey = messageShape(f.Message)
	if c.status.LastTerminationState.Terminated == nil && c.status.State.Running != nil {
		f = c.withLogs(f, false)
	}
	return []finding{f}
}

func (c podContainer) concerns(e warningEvent) bool {
	return e.field == "" || strings.HasSuffix(e.field, "{"+c.status.Name+"}")
}
