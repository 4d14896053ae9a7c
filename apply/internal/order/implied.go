package order

import (
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	"berth.dev/berth/apply/internal/desired"
	"berth.dev/berth/apply/internal/kinds"
	"berth.dev/berth/internal/lists"
	"berth.dev/berth/object"
)

// linkImplied adds the edges that follow from what the objects are.
func (g *Graph) linkImplied(nodes []*Node) {
	byName := map[string][]*Node{}
	// prerequisites are what a pod must not start without, though it does not name
	// them: the quotas of its Namespace, and the bindings of its ServiceAccount.
	prerequisites := map[object.Ref][]*Node{}
	for _, n := range nodes {
		o := n.Object
		byName[o.Ref.Name] = append(byName[o.Ref.Name], n)
		if o.Ref.Group == "" && kinds.GovernsAdmission(o.Kind()) {
			namespace := kinds.NamespaceRef(o.Ref.Namespace)
			prerequisites[namespace] = append(prerequisites[namespace], n)
		}
		if o.Ref.Group == kinds.RBACGroup {
			for _, subject := range object.References(o.Unstructured) {
				prerequisites[subject.Ref] = append(prerequisites[subject.Ref], n)
			}
		}
	}
	for _, n := range nodes {
		g.linkReferences(n, nodes, prerequisites)
		n.Object.VisitNamedRefs(func(_ string, ref object.Ref) { linkNamedRef(n, ref, byName[ref.Name]) })
		if kinds.IsWebhookConfiguration(n.Object.Kind()) {
			linkAdmitted(n, nodes)
		}
	}
}

func (g *Graph) linkReferences(n *Node, nodes []*Node, prerequisites map[object.Ref][]*Node) {
	namespace, layer := kinds.NamespaceRef(n.Object.Ref.Namespace), kinds.LayerOf(n.Object.Kind())
	n.need(Exists, g.ByRef[namespace])
	n.need(Ready, g.CRDs[n.Object.Kind()])
	if layer == kinds.Workload {
		n.need(Exists, prerequisites[namespace]...)
	}
	for _, reference := range object.References(n.Object.Unstructured) {
		referent, _ := desired.Find(g.ByRef, reference.Ref, namespace.Name)
		if n.need(Exists, referent); layer == kinds.Workload {
			n.need(Exists, prerequisites[reference.Ref]...)
		}
		if referent != nil && reference.GroupKind() == kinds.Service && layer == kinds.Extension {
			n.need(WarmedUp, backendsOf(referent.Object, nodes)...)
		}
	}
}

// need adds implied edges, unless the user's own order says otherwise.
func (n *Node) need(until Milestone, needed ...*Node) {
	for _, other := range needed {
		if other != nil && other != n && other.Stage.Compare(n.Stage) <= 0 {
			n.Needs = append(n.Needs, Edge{On: other, Until: until})
		}
	}
}

// backendsOf returns the workloads whose pods a Service selects.
func backendsOf(service *desired.Object, nodes []*Node) []*Node {
	selector, _, _ := unstructured.NestedStringMap(service.Object.Object, "spec", "selector")
	return lists.Filter(nodes, func(n *Node) bool {
		if len(selector) == 0 || n.Object.Ref.Group != "apps" || n.Object.Ref.Namespace != service.Ref.Namespace {
			return false
		}
		podLabels, _, _ := unstructured.NestedStringMap(n.Object.Object.Object, "spec", "template", "metadata", "labels")
		return labels.SelectorFromSet(selector).Matches(labels.Set(podLabels))
	})
}

func linkNamedRef(n *Node, ref object.Ref, namesakes []*Node) {
	for _, other := range namesakes {
		namespace := other.Object.Ref.Namespace
		inReach := namespace == "" || namespace == n.Object.Ref.Namespace || namespace == ref.Namespace
		if inReach && (ref.Kind == "" || ref.Kind == other.Object.Ref.Kind) {
			n.need(Exists, other)
		}
	}
}

// linkAdmitted has the objects that a webhook would see wait for it, so that an
// install does not slip past what an upgrade would meet.
func linkAdmitted(configuration *Node, nodes []*Node) {
	// A mutating configuration has the same rules. If it is malformed, the dry run says so.
	var parsed admissionv1.ValidatingWebhookConfiguration
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(configuration.Object.Object.Object, &parsed)
	covers := func(list []string, value string) bool {
		return slices.Contains(list, value) || slices.Contains(list, "*") || slices.Contains(list, "*/*")
	}
	var rules []admissionv1.RuleWithOperations
	for _, webhook := range parsed.Webhooks {
		rules = append(rules, webhook.Rules...)
	}
	for _, n := range nodes {
		if resource := n.Object.Resource; resource.Group != kinds.AdmissionGroup && slices.ContainsFunc(rules, func(rule admissionv1.RuleWithOperations) bool {
			return covers(rule.APIGroups, resource.Group) && covers(rule.Resources, resource.Plural)
		}) {
			n.need(Exists, configuration)
		}
	}
}
