package health

import (
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"berth.dev/berth/health/internal/custom"
)

// Rule is a user's own rule. It must be safe for concurrent use.
type Rule interface {
	// Covers reports whether the rule judges objects of a kind.
	Covers(kind schema.GroupKind) bool
	// Judge returns the verdict on an object of such a kind.
	Judge(obj *unstructured.Unstructured) Verdict
}

// Judge gives verdicts. It is safe for concurrent use.
type Judge struct {
	rules []Rule
	// reader is made on first use: most runs meet no custom resource.
	reader func() *custom.Reader
}

// NewJudge returns a judge that asks the first of rules that covers a kind,
// and without one its own rules and the conventions that operators share.
func NewJudge(rules ...Rule) *Judge {
	return &Judge{rules: rules, reader: sync.OnceValue(custom.NewReader)}
}

// NewConventionJudge returns a judge with no rule for any custom kind. It
// shows how well berth does on operators that it has never met.
func NewConventionJudge() *Judge {
	return &Judge{reader: sync.OnceValue(custom.NewConventionReader)}
}

// Judge returns the verdict on the object alone. For a custom resource it is the verdict of
// [Judge.Assess] once the grace period is over, given a CRD that allows any status.
func (j *Judge) Judge(obj *unstructured.Unstructured) Verdict {
	if v, ok := j.overridden(obj); ok {
		return v
	}
	if v, ok := judgeBuiltin(obj); ok {
		return v
	}
	return judgeCustom(obj, j.reader().Read(obj))
}

// Assess returns the verdict on the object given the time and its related objects, with the causes
// if it does not pass.
func (j *Judge) Assess(obj *unstructured.Unstructured, s Situation) Verdict {
	if s.Cluster == nil {
		s.Cluster = noCluster{}
	}
	v := j.assessDelivery(obj, assessExpansion(obj, j.assess(obj, s), s), s)
	if v.State.Passes() {
		return v
	}
	return explain(obj, v, s)
}

func (j *Judge) assess(obj *unstructured.Unstructured, s Situation) Verdict {
	if v, ok := j.overridden(obj); ok {
		return v
	}
	if v, ok := judgeBuiltin(obj); ok {
		return assessRoutePorts(obj, assessBuiltin(obj, v, s), s)
	}
	return assessRoutePorts(obj, assessCustom(obj, j.reader(), s), s)
}

// overridden returns a verdict that takes precedence over berth's rules for the kind.
func (j *Judge) overridden(obj *unstructured.Unstructured) (Verdict, bool) {
	if obj.GetDeletionTimestamp() != nil {
		return Verdict{State: Pending, Reason: "Terminating", Message: "being deleted", Rule: "terminating"}, true
	}
	if rule := j.ruleFor(obj.GroupVersionKind().GroupKind()); rule != nil {
		return rule.Judge(obj), true
	}
	return Verdict{}, false
}

func (j *Judge) ruleFor(kind schema.GroupKind) Rule {
	for _, rule := range j.rules {
		if rule.Covers(kind) {
			return rule
		}
	}
	return nil
}

// NeedsStatus reports whether it takes more than metadata to judge a kind.
func (j *Judge) NeedsStatus(kind schema.GroupKind) bool {
	if j.ruleFor(kind) != nil {
		return true
	}
	switch kind.Group {
	case "rbac.authorization.k8s.io", "scheduling.k8s.io", "node.k8s.io", "coordination.k8s.io", "discovery.k8s.io":
		return false
	}
	switch kind.String() {
	case "ConfigMap", "Secret", "ServiceAccount", "LimitRange", "Endpoints", "PodTemplate",
		"NetworkPolicy.networking.k8s.io", "IngressClass.networking.k8s.io",
		"StorageClass.storage.k8s.io", "CSIDriver.storage.k8s.io",
		"MutatingWebhookConfiguration.admissionregistration.k8s.io", "ValidatingWebhookConfiguration.admissionregistration.k8s.io":
		return false
	}
	return isKubernetesGroup(kind.Group) || !j.reader().NeverReports(kind)
}
