package apply

import (
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	"berth.dev/berth/object"
)

// linkImplied adds the edges that follow from what the objects are.
func (g *graph) linkImplied(items []*item, byRef map[object.Ref]*item) {
	byName := map[string][]*item{}
	// groundwork is what a pod must not start without, by namespace, though it
	// does not name it: quotas, and the rights of its ServiceAccount.
	groundwork := map[object.Ref][]*item{}
	for _, it := range items {
		byName[it.ref.Name] = append(byName[it.ref.Name], it)
		if it.ref.Group == "" && governsAdmission(it.ref.GroupKind()) {
			namespace := object.Ref{Kind: "Namespace", Name: it.ref.Namespace}
			groundwork[namespace] = append(groundwork[namespace], it)
		}
		for _, account := range boundAccounts(it) {
			groundwork[account] = append(groundwork[account], it)
		}
	}
	for _, it := range items {
		namespace := object.Ref{Kind: "Namespace", Name: it.ref.Namespace}
		it.needs(byRef[namespace], exists)
		it.needs(g.definitions[it.ref.GroupKind()], ready)
		runsPods := layerOf(it.ref.GroupKind()) == workloadLayer
		if runsPods {
			it.needsAll(groundwork[namespace])
		}
		for _, reference := range object.References(it.desired.Unstructured) {
			it.needs(sibling(byRef, reference.Ref, it.ref.Namespace), exists)
			if runsPods {
				it.needsAll(groundwork[reference.Ref])
			}
			if reference.GroupKind() == serviceKind && layerOf(it.ref.GroupKind()) == extensionLayer {
				linkBackends(it, sibling(byRef, reference.Ref, ""), items)
			}
		}
		if isCustom(it.ref.GroupKind()) {
			visitNamedRefs(it.desired.Object["spec"], func(_ string, ref map[string]any) { linkNamedRef(it, ref, byName) })
		}
		if isWebhookConfiguration(it.ref.GroupKind()) {
			linkAdmitted(it, items)
		}
	}
}

// needs adds an implied edge, unless the user's own order says otherwise.
func (it *item) needs(needed *item, until milestone) {
	if needed != nil && needed != it && needed.stage().compare(it.stage()) <= 0 {
		it.node.needs = append(it.node.needs, edge{on: needed.node, until: until})
	}
}

func (it *item) needsAll(needed []*item) {
	for _, other := range needed {
		it.needs(other, exists)
	}
}

func boundAccounts(it *item) []object.Ref {
	if it.ref.Group != rbacGroup {
		return nil
	}
	var accounts []object.Ref
	subjects, _ := it.desired.Object["subjects"].([]any)
	for _, element := range subjects {
		if subject, _ := element.(map[string]any); subject["kind"] == "ServiceAccount" {
			account := object.Ref{Kind: "ServiceAccount", Namespace: it.ref.Namespace}
			account.Name, _ = subject["name"].(string)
			if namespace, _ := subject["namespace"].(string); namespace != "" {
				account.Namespace = namespace
			}
			accounts = append(accounts, account)
		}
	}
	return accounts
}

// linkBackends has a webhook or an APIService wait for the pods behind its Service.
func linkBackends(it, service *item, items []*item) {
	if service == nil {
		return
	}
	selector, _, _ := unstructured.NestedStringMap(service.desired.Object, "spec", "selector")
	if len(selector) == 0 {
		return
	}
	for _, workload := range items {
		if workload.ref.Group != "apps" || workload.ref.Namespace != service.ref.Namespace {
			continue
		}
		podLabels, _, _ := unstructured.NestedStringMap(workload.desired.Object, "spec", "template", "metadata", "labels")
		if labels.SelectorFromSet(selector).Matches(labels.Set(podLabels)) {
			it.needs(workload, warmedUp)
		}
	}
}

// visitNamedRefs follows the convention of custom resources: a field that ends in
// Ref or Refs holds the name, and perhaps the kind, of another object.
func visitNamedRefs(value any, visit func(field string, ref map[string]any)) {
	switch value := value.(type) {
	case []any:
		for _, element := range value {
			visitNamedRefs(element, visit)
		}
	case map[string]any:
		for key, child := range value {
			refs, isList := child.([]any)
			if !isList {
				refs = []any{child}
			}
			for _, element := range refs {
				if ref, ok := element.(map[string]any); ok && strings.HasSuffix(strings.TrimSuffix(key, "s"), "Ref") {
					visit(key, ref)
				}
			}
			visitNamedRefs(child, visit)
		}
	}
}

func linkNamedRef(it *item, ref map[string]any, byName map[string][]*item) {
	name, _ := ref["name"].(string)
	for _, other := range byName[name] {
		inReach := other.ref.Namespace == "" || other.ref.Namespace == it.ref.Namespace || ref["namespace"] == other.ref.Namespace
		if inReach && (ref["kind"] == nil || ref["kind"] == other.ref.Kind) {
			it.needs(other, exists)
		}
	}
}

// linkAdmitted has the objects that a webhook would see wait for it, so that an
// install does not slip past what an upgrade would meet.
func linkAdmitted(configuration *item, items []*item) {
	var parsed struct {
		Webhooks []struct {
			Rules []admissionv1.RuleWithOperations `json:"rules"`
		} `json:"webhooks"`
	}
	if runtime.DefaultUnstructuredConverter.FromUnstructured(configuration.desired.Object, &parsed) != nil {
		// The dry run will say what is wrong with it.
		return
	}
	covers := func(list []string, value string) bool {
		return slices.Contains(list, value) || slices.Contains(list, "*") || slices.Contains(list, "*/*")
	}
	var rules []admissionv1.RuleWithOperations
	for _, webhook := range parsed.Webhooks {
		rules = append(rules, webhook.Rules...)
	}
	for _, it := range items {
		if it.ref.Group != admissionGroup && slices.ContainsFunc(rules, func(rule admissionv1.RuleWithOperations) bool {
			return covers(rule.APIGroups, it.ref.Group) && covers(rule.Resources, it.resource.Plural)
		}) {
			it.needs(configuration, exists)
		}
	}
}
