package health

import (
	"cmp"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// kindRule is how one of Kubernetes' own kinds is judged: by itself, and then,
// if assess is set, by time and its surroundings.
type kindRule struct {
	judge  func(*unstructured.Unstructured) Verdict
	assess func(*unstructured.Unstructured, Verdict, Situation) Verdict
}

// kindRuleFor returns the rule for obj, or false if its kind is not built in.
func kindRuleFor(obj *unstructured.Unstructured) (kindRule, bool) {
	kind := obj.GroupVersionKind()
	if !isKubernetesGroup(kind.Group) {
		return kindRule{}, false
	}
	switch kind.Kind {
	case "Deployment":
		return kindRule{judgeDeployment, assessDeployment}, true
	case "ReplicaSet", "ReplicationController":
		return kindRule{judgeReplicaSet, assessWorkload}, true
	case "StatefulSet":
		return kindRule{judgeStatefulSet, assessStatefulSet}, true
	case "DaemonSet":
		return kindRule{judgeDaemonSet, assessWorkload}, true
	case "Job":
		return kindRule{judgeJob, assessWorkload}, true
	case "Pod":
		return kindRule{judgePod, assessPod}, true
	case "PersistentVolumeClaim":
		return kindRule{judgeClaim, assessClaim}, true
	case "Ingress":
		return kindRule{judgeIngress, assessIngress}, true
	case "APIService":
		return kindRule{judgeAPIService, assessAPIService}, true
	case "CustomResourceDefinition":
		return kindRule{judgeDefinition, assessDefinition}, true
	default:
		return kindRule{judge: judgePlainKind}, true
	}
}

// isKubernetesGroup lists the groups by name, because CRDs use the suffix
// k8s.io too.
func isKubernetesGroup(group string) bool {
	switch group {
	case "", "apps", "autoscaling", "batch", "extensions", "policy",
		"admissionregistration.k8s.io", "apiextensions.k8s.io", "apiregistration.k8s.io",
		"certificates.k8s.io", "coordination.k8s.io", "discovery.k8s.io", "events.k8s.io",
		"flowcontrol.apiserver.k8s.io", "networking.k8s.io", "node.k8s.io",
		"rbac.authorization.k8s.io", "resource.k8s.io", "scheduling.k8s.io", "storage.k8s.io":
		return true
	}
	return false
}

// judgeBuiltin judges one of Kubernetes' own kinds by its own fields.
func judgeBuiltin(obj *unstructured.Unstructured) (Verdict, bool) {
	rule, ok := kindRuleFor(obj)
	if !ok {
		return Verdict{}, false
	}
	v := rule.judge(obj)
	v.Rule = "builtin/" + obj.GetKind()
	return v, true
}

// assessBuiltin refines the verdict of judgeBuiltin with time and surroundings.
func assessBuiltin(obj *unstructured.Unstructured, alone Verdict, s Situation) Verdict {
	rule, _ := kindRuleFor(obj)
	if rule.assess == nil {
		return alone
	}
	v := rule.assess(obj, alone, s)
	v.Rule = alone.Rule
	return v
}

// judgePlainKind judges the kinds whose surroundings do not matter.
func judgePlainKind(obj *unstructured.Unstructured) Verdict {
	switch obj.GetKind() {
	case "Service":
		return judgeService(obj)
	case "PersistentVolume":
		return judgeVolume(obj)
	case "CronJob":
		return judgeCronJob(obj)
	case "CertificateSigningRequest":
		return judgeSigningRequest(obj)
	case "Namespace":
		if stringOf(obj, "status", "phase") == "Terminating" {
			return stated(Pending, "Terminating", "being deleted")
		}
	case "Node":
		return awaitCondition(obj, "Ready", "the node has not reported ready")
	case "ServiceCIDR":
		return awaitCondition(obj, "Ready", "the range is not in use yet")
	case "VolumeAttachment":
		if attached, _ := leafOf[bool](obj, "status", "attached"); !attached {
			return stated(Pending, "NotAttached", "%s", cmp.Or(stringOf(obj, "status", "attachError", "message"), "not attached yet"))
		}
	case "ResourceClaim":
		if _, ok := leafOf[map[string]any](obj, "status", "allocation"); !ok {
			return stated(Paused, "WaitForFirstConsumer", "is allocated at first use")
		}
	case "HorizontalPodAutoscaler":
		return readyDespite(kubeConditionOf(obj, "AbleToScale"), kubeConditionOf(obj, "ScalingActive"))
	case "PodDisruptionBudget":
		if c := kubeConditionOf(obj, "DisruptionAllowed"); c.denied() {
			return Verdict{State: Ready, Warnings: []string{joinParts("allows no disruption now, so a node drain would wait", c.Reason, c.Message)}}
		}
	case "FlowSchema":
		if dangling := kubeConditionOf(obj, "Dangling"); dangling.holds() {
			return Verdict{State: Ready, Warnings: []string{dangling.Message}}
		}
	}
	return Verdict{State: Ready}
}

func stated(state State, reason, format string, args ...any) Verdict {
	return Verdict{State: state, Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// joinParts joins the parts of a message that are not empty, on one line.
func joinParts(parts ...string) string {
	var kept []string
	for _, part := range parts {
		if part = strings.Join(strings.Fields(part), " "); part != "" {
			kept = append(kept, part)
		}
	}
	return strings.Join(kept, ": ")
}

func awaitCondition(obj *unstructured.Unstructured, conditionType, silence string) Verdict {
	c := kubeConditionOf(obj, conditionType)
	if c.holds() {
		return Verdict{State: Ready}
	}
	return stated(Pending, cmp.Or(c.Reason, "Not"+conditionType), "%s", cmp.Or(c.Message, silence))
}

// readyDespite passes an object that does no work of its own, with a warning
// for each of the conditions that is false.
func readyDespite(conditions ...kubeCondition) Verdict {
	v := Verdict{State: Ready}
	for _, c := range conditions {
		if c.denied() {
			v.Warnings = append(v.Warnings, joinParts(c.Type+" is False", c.Reason, c.Message))
		}
	}
	return v
}

func judgeSigningRequest(obj *unstructured.Unstructured) Verdict {
	for _, refusal := range [...]string{"Denied", "Failed"} {
		if c := kubeConditionOf(obj, refusal); c.holds() {
			return stated(Failed, refusal, "%s", joinParts("no certificate is issued", c.Reason, c.Message))
		}
	}
	switch {
	case stringOf(obj, "status", "certificate") != "":
		return stated(Ready, "", "issued")
	case kubeConditionOf(obj, "Approved").holds():
		return stated(Pending, "NotIssued", "approved, and waiting for its signer")
	}
	return stated(Pending, "NotApproved", "waiting for approval")
}
