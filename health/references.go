package health

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"berth.dev/berth/object"
)

const tektonGroup = "tekton.dev"

// missingPolicy says how a missing reference affects the verdict on a kind.
type missingPolicy int

const (
	// shownInStatus means that the kind has no references, or does not pass without them.
	shownInStatus missingPolicy = iota
	// warnIfMissing means that the referenced object is often created later by someone else.
	warnIfMissing
	holdIfMissing
)

func missingPolicyOf(kind schema.GroupKind) missingPolicy {
	switch kind.String() {
	case "RoleBinding.rbac.authorization.k8s.io", "ClusterRoleBinding.rbac.authorization.k8s.io", "CronJob.batch",
		"ValidatingAdmissionPolicyBinding.admissionregistration.k8s.io", "MutatingAdmissionPolicyBinding.admissionregistration.k8s.io",
		"Pipeline." + tektonGroup, "Task." + tektonGroup:
		return holdIfMissing
	case "Ingress.networking.k8s.io", "HorizontalPodAutoscaler.autoscaling", "CustomResourceDefinition.apiextensions.k8s.io",
		"ValidatingWebhookConfiguration.admissionregistration.k8s.io", "MutatingWebhookConfiguration.admissionregistration.k8s.io":
		return warnIfMissing
	}
	return shownInStatus
}

// HidesMissingReferences reports whether objects of a kind pass although what
// they refer to is missing. [AssessReferences] is for these.
func HidesMissingReferences(kind schema.GroupKind) bool {
	return missingPolicyOf(kind) != shownInStatus
}

// AssessReferences checks the references of obj, whose verdict v passes. obj must be the full
// object, but may come from the input.
func AssessReferences(obj *unstructured.Unstructured, v Verdict, s Situation) Verdict {
	found := missingReferences(obj, specChangeTime(obj, s), s)
	if len(found) == 0 {
		return v
	}
	if v.State == Ready && missingPolicyOf(obj.GroupVersionKind().GroupKind()) == holdIfMissing {
		return withFindings(Verdict{State: Pending, Message: "it refers to something that is missing", Rule: "references", Warnings: v.Warnings}, found, s)
	}
	for _, f := range found {
		v.Warnings = append(slices.Clip(v.Warnings), f.Message)
	}
	return v
}

// HasOneChance reports whether an object of a kind fails for good if what it
// refers to is not there when it is written. [AssessUnwritten] is for these.
func HasOneChance(kind schema.GroupKind) bool {
	return kind.Group == tektonGroup && (kind.Kind == "PipelineRun" || kind.Kind == "TaskRun")
}

// AssessUnwritten is ready when obj may be written: all that it refers to is
// there, and so is all that its Pipeline and Tasks refer to.
func AssessUnwritten(obj *unstructured.Unstructured, s Situation) Verdict {
	var found []finding
	seen := map[object.Ref]bool{}
	for queue := []*unstructured.Unstructured{obj}; len(queue) > 0; queue = queue[1:] {
		found = append(found, missingReferences(queue[0], s.Progress, s)...)
		for _, ref := range object.References(queue[0]) {
			if missingPolicyOf(ref.GroupKind()) != holdIfMissing || seen[ref.Ref] {
				continue
			}
			seen[ref.Ref] = true
			if referent, _ := s.Cluster.Get(ref.Ref); referent != nil {
				queue = append(queue, referent)
			}
		}
	}
	if len(found) == 0 {
		return Verdict{State: Ready}
	}
	return withFindings(Verdict{State: Pending, Message: "not applied: it would fail for good", Rule: "references"}, found, s)
}

// WebhookCauses finds the webhook that an API error names, and returns the problems of its Service
// and pods.
func WebhookCauses(apiError string, s Situation) []Cause {
	return withFindings(Verdict{}, webhookFindings(apiError, s), s).Causes
}
