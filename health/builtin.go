package health

import (
	"cmp"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// kindRule is how one of Kubernetes' own kinds is judged: by its own fields, and then, if assess is
// set, with the time and its related objects.
type kindRule struct {
	judge  func(*unstructured.Unstructured) Verdict
	assess func(*unstructured.Unstructured, Verdict, Situation) Verdict
}

var kindRules = map[string]kindRule{
	"Deployment":                {judgeDeployment, assessDeployment},
	"ReplicaSet":                {judgeReplicaSet, assessWorkload},
	"ReplicationController":     {judgeReplicaSet, assessWorkload},
	"StatefulSet":               {judgeStatefulSet, assessStatefulSet},
	"DaemonSet":                 {judgeDaemonSet, assessWorkload},
	"Job":                       {judgeJob, assessWorkload},
	"CronJob":                   {judge: judgeCronJob},
	"Pod":                       {judgePod, assessPod},
	"PersistentVolumeClaim":     {judgePVC, assessPVC},
	"PersistentVolume":          {judge: judgePV},
	"Service":                   {judgeService, assessService},
	"Ingress":                   {judgeIngress, assessIngress},
	"APIService":                {judgeAPIService, assessAPIService},
	"CustomResourceDefinition":  {judgeCRD, assessCRD},
	"CertificateSigningRequest": {judge: judgeCSR},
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
	if !isKubernetesGroup(obj.GroupVersionKind().Group) {
		return Verdict{}, false
	}
	judge := judgePlainKind
	if rule, ok := kindRules[obj.GetKind()]; ok {
		judge = rule.judge
	}
	v := judge(obj)
	v.Rule = "builtin/" + obj.GetKind()
	return v, true
}

// assessBuiltin refines the verdict of judgeBuiltin with the time and related objects.
func assessBuiltin(obj *unstructured.Unstructured, alone Verdict, s Situation) Verdict {
	rule := kindRules[obj.GetKind()]
	if rule.assess == nil {
		return alone
	}
	v := rule.assess(obj, alone, s)
	v.Rule = alone.Rule
	return v
}

// judgePlainKind judges the kinds that have no entry in kindRules.
func judgePlainKind(obj *unstructured.Unstructured) Verdict {
	switch obj.GetKind() {
	case "Namespace":
		if stringOf(obj, "status", "phase") == "Terminating" {
			return verdictf(Pending, "Terminating", "being deleted")
		}
	case "Node":
		return awaitCondition(obj, "Ready", "the node has not reported ready")
	case "ServiceCIDR":
		return awaitCondition(obj, "Ready", "the range is not in use yet")
	case "VolumeAttachment":
		if attached, _ := valueAt[bool](obj, "status", "attached"); !attached {
			return verdictf(Pending, "NotAttached", "%s", cmp.Or(stringOf(obj, "status", "attachError", "message"), "not attached yet"))
		}
	case "ResourceClaim":
		if _, ok := valueAt[map[string]any](obj, "status", "allocation"); !ok {
			return verdictf(Paused, "WaitForFirstConsumer", "is allocated at first use")
		}
	case "HorizontalPodAutoscaler":
		return readyWithWarnings(kubeConditionOf(obj, "AbleToScale"), kubeConditionOf(obj, "ScalingActive"))
	case "PodDisruptionBudget":
		if c := kubeConditionOf(obj, "DisruptionAllowed"); c.isFalse() {
			return Verdict{State: Ready, Warnings: []string{joinParts("allows no disruption now, so a node drain would wait", c.Reason, c.Message)}}
		}
	case "FlowSchema":
		if dangling := kubeConditionOf(obj, "Dangling"); dangling.isTrue() {
			return Verdict{State: Ready, Warnings: []string{dangling.Message}}
		}
	}
	return Verdict{State: Ready}
}

func verdictf(state State, reason, format string, args ...any) Verdict {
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

func awaitCondition(obj *unstructured.Unstructured, conditionType, fallback string) Verdict {
	c := kubeConditionOf(obj, conditionType)
	if c.isTrue() {
		return Verdict{State: Ready}
	}
	return verdictf(Pending, cmp.Or(c.Reason, "Not"+conditionType), "%s", cmp.Or(c.Message, fallback))
}

// readyWithWarnings passes an object that does no work of its own, with a warning
// for each of the conditions that is false.
func readyWithWarnings(conditions ...kubeCondition) Verdict {
	v := Verdict{State: Ready}
	for _, c := range conditions {
		if c.isFalse() {
			v.Warnings = append(v.Warnings, joinParts(c.Type+" is False", c.Reason, c.Message))
		}
	}
	return v
}

func judgeCSR(obj *unstructured.Unstructured) Verdict {
	for _, failure := range [...]string{"Denied", "Failed"} {
		if c := kubeConditionOf(obj, failure); c.isTrue() {
			return verdictf(Failed, failure, "%s", joinParts("no certificate is issued", c.Reason, c.Message))
		}
	}
	switch {
	case stringOf(obj, "status", "certificate") != "":
		return verdictf(Ready, "", "issued")
	case kubeConditionOf(obj, "Approved").isTrue():
		return verdictf(Pending, "NotIssued", "approved, and waiting for its signer")
	}
	return verdictf(Pending, "NotApproved", "waiting for approval")
}
