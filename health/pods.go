package health

import (
	"cmp"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"berth.dev/berth/object"
)

// podView is a pod, decoded as far as its causes need.
type podView struct {
	obj        *unstructured.Unstructured
	started    time.Time
	containers []podContainer
	// warnings asks for the pod's events when they are first needed.
	warnings func() warningEvents
}

type containerSpecs struct {
	Init []containerSpec `json:"initContainers"`
	Main []containerSpec `json:"containers"`
}

func viewPod(obj *unstructured.Unstructured, s Situation) *podView {
	spec := decodeAt[containerSpecs](obj, "spec")
	status := decodeAt[struct {
		Start metav1.Time              `json:"startTime"`
		Init  []corev1.ContainerStatus `json:"initContainerStatuses"`
		Main  []corev1.ContainerStatus `json:"containerStatuses"`
	}](obj, "status")
	pod := &podView{
		obj:      obj,
		started:  latestOf(obj.GetCreationTimestamp().Time, status.Start.Time),
		warnings: sync.OnceValue(func() warningEvents { return warningsAbout(obj, time.Time{}, s) }),
	}
	pod.add(spec.Init, status.Init, true)
	pod.add(spec.Main, status.Main, false)
	return pod
}

func (p *podView) add(specs []containerSpec, statuses []corev1.ContainerStatus, init bool) {
	for _, status := range statuses {
		c := podContainer{pod: p, status: status, init: init}
		if i := slices.IndexFunc(specs, func(spec containerSpec) bool { return spec.Name == status.Name }); i >= 0 {
			c.spec = specs[i]
		}
		p.containers = append(p.containers, c)
	}
}

func (p *podView) restartPolicy() string {
	return cmp.Or(stringOf(p.obj, "spec", "restartPolicy"), string(corev1.RestartPolicyAlways))
}

func (p *podView) restarts() bool { return p.restartPolicy() != string(corev1.RestartPolicyNever) }

func (p *podView) ended() bool { return stringOf(p.obj, "status", "phase") == string(corev1.PodFailed) }

func (p *podView) ownedByJob() bool {
	return slices.ContainsFunc(p.obj.GetOwnerReferences(), func(owner metav1.OwnerReference) bool { return owner.Kind == "Job" })
}

func (p *podView) finding(o severity, reason, message string) finding {
	f := findingAt(object.RefOf(p.obj), o, reason, message)
	f.since = p.started
	return f
}

// podFindings returns what keeps a pod from being ready, the most severe first.
func podFindings(obj *unstructured.Unstructured, s Situation) []finding {
	phase := corev1.PodPhase(stringOf(obj, "status", "phase"))
	if phase == corev1.PodSucceeded || phase != corev1.PodFailed && kubeConditionOf(obj, "Ready").isTrue() {
		return nil
	}
	pod := viewPod(obj, s)
	var found []finding
	for _, c := range pod.containers {
		found = append(found, c.findings()...)
	}
	switch {
	case pod.ended():
		if reason := stringOf(obj, "status", "reason"); reason != "" {
			found = slices.Insert(found, 0, pod.finding(transient, reason, joinParts(stringOf(obj, "status", "message"))))
		}
		// Whether a pod that has ended is replaced is up to its owner.
		return capSeverity(transient, found)
	case len(found) == 0:
		found = pod.beforeContainers(s)
	default:
		pod.addHints(found, s)
	}
	found = awaitSecrets(obj, found, s)
	slices.SortStableFunc(found, func(a, b finding) int { return cmp.Compare(b.severity, a.severity) })
	return found
}

// addHints adds the likely cause to the kubelet's error messages.
func (p *podView) addHints(found []finding, s Situation) {
	for i, f := range found {
		switch f.Reason {
		case reasonConfigError:
			found[i].Message += referenceHint(p.obj, f.Message, s)
		case reasonImagePull:
			if e, ok := p.warnings().fold(withReason("FailedToRetrieveImagePullSecret")); ok {
				found[i].Message += "; " + e.message
			}
		}
	}
}

// beforeContainers explains a pod none of whose containers is at fault.
func (p *podView) beforeContainers(s Situation) []finding {
	if stringOf(p.obj, "status", "phase") == string(corev1.PodRunning) {
		ready := kubeConditionOf(p.obj, "Ready")
		return []finding{p.finding(normal, cmp.Or(ready.Reason, "PodNotReady"), joinParts("running but not ready", ready.Message))}
	}
	found := missingReferences(p.obj, p.started, s)
	if scheduled := kubeConditionOf(p.obj, "PodScheduled"); scheduled.isFalse() {
		found = append(found, p.pvcFindings(s)...)
		return append(found, p.finding(transient, cmp.Or(scheduled.Reason, "Unschedulable"), joinParts("cannot be scheduled", scheduled.Message)))
	}
	if stringOf(p.obj, "spec", "nodeName") == "" {
		found = append(found, p.pvcFindings(s)...)
		return append(found, p.finding(normal, "NotScheduled", "not scheduled yet"))
	}
	// Once the sandbox is up, earlier mount and sandbox errors no longer apply.
	explained := slices.ContainsFunc(found, func(f finding) bool { return !f.healing })
	if !explained && !kubeConditionOf(p.obj, "PodReadyToStartContainers").isTrue() {
		found = append(found, p.setUpFindings(s)...)
	}
	return append(found, p.finding(normal, "ContainerCreating", "its containers have not started yet"))
}

func (p *podView) setUpFindings(s Situation) []finding {
	var found []finding
	for _, reason := range [...]string{"FailedMount", "FailedAttachVolume", "FailedMapVolume", "FailedCreatePodSandBox", "NetworkNotReady"} {
		e, ok := p.warnings().fold(withReason(reason))
		if !ok {
			continue
		}
		f := p.finding(transient, reason, e.message+referenceHint(p.obj, e.message, s))
		f.foldKey = messageShape(f.Message)
		if reason == "FailedMount" && lacksMountedData(e.message) {
			f.severity, f.since, f.lastAttempt = persistent, e.first, e.last
		}
		found = append(found, f)
	}
	return found
}

// lacksMountedData tells a mount that lacks a ConfigMap, a Secret or a key from
// one that waits for a disk, which can rightly take minutes.
func lacksMountedData(message string) bool {
	return strings.Contains(message, "references non-existent") ||
		strings.HasSuffix(message, `" not found`) && (strings.Contains(message, `configmap "`) || strings.Contains(message, `secret "`))
}

func (p *podView) pvcFindings(s Situation) []finding {
	var found []finding
	for _, ref := range object.References(p.obj) {
		if ref.Kind != "PersistentVolumeClaim" {
			continue
		}
		pvc, _ := s.Cluster.Get(ref.Ref)
		if pvc == nil || stringOf(pvc, "status", "phase") == "Bound" {
			continue
		}
		v := assessPVC(pvc, judgePVC(pvc), Situation{Now: s.Now, Cluster: s.Cluster})
		switch {
		case v.State.Passes():
		case v.Reason != reasonUnbound:
			found = append(found, findingAt(ref.Ref, transient, v.Reason, v.Message))
		default:
			found = append(found, eventFindings(pvc, time.Time{}, s)...)
			found = append(found, findingAt(ref.Ref, normal, v.Reason, v.Message))
		}
	}
	return found
}
