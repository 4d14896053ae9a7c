package apply

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"berth.dev/berth/internal/fieldset"
	"berth.dev/berth/inventory/foreign"
	"berth.dev/berth/object"
)

const kappNonce = "kapp.k14s.io/nonce"

// keepKappLabels copies the labels that kapp injected from the live workload to
// the desired one. A selector cannot be changed and a changed template restarts
// the pods, so they stay for as long as the object does.
func (it *item) keepKappLabels() {
	if it.live == nil || layerOf(it.ref.GroupKind()) != workloadLayer {
		return
	}
	// Each place is a parent that the input must have, and the labels below it.
	places := [][2]fieldset.Path{
		{{"spec", "selector"}, {"matchLabels"}},
		{{"spec", "template"}, {"metadata", "labels"}},
		{{"spec", "jobTemplate", "spec", "template"}, {"metadata", "labels"}},
	}
	claims, _ := (fieldset.Path{"spec", "volumeClaimTemplates"}).Get(it.live.Object)
	list, _ := claims.([]any)
	for i := range list {
		places = append(places, [2]fieldset.Path{{"spec", "volumeClaimTemplates", strconv.Itoa(i)}, {"metadata", "labels"}})
	}
	original := it.desired.Unstructured
	for _, place := range places {
		for _, key := range []string{foreign.KappAppLabel, foreign.KappAssociationLabel} {
			value, injected := slices.Concat(place[0], place[1], fieldset.Path{key}).Get(it.live.Object)
			if !injected {
				continue
			}
			if it.desired.Unstructured == original {
				it.desired.Unstructured = original.DeepCopy()
			}
			parent, _ := place[0].Get(it.desired.Object)
			if fields, ok := parent.(map[string]any); ok {
				// It fails only on a malformed manifest, which the dry run explains.
				_ = unstructured.SetNestedField(fields, value, append(slices.Clone(place[1]), key)...)
			}
		}
	}
	it.body = it.desired.Unstructured
}

// stampNonce fills in the annotation by which kapp's users force a change on every run.
func stampNonce(obj object.Object) {
	if annotations := obj.GetAnnotations(); annotations != nil {
		if _, ok := annotations[kappNonce]; ok {
			annotations[kappNonce] = strconv.FormatInt(time.Now().UnixNano(), 10)
			obj.SetAnnotations(annotations)
		}
	}
}

// readKappConfig reads a document that holds kapp's settings and is no object.
func readKappConfig(obj object.Object) (isConfig bool, err error) {
	if obj.GetKind() != "Config" || obj.GroupVersionKind().Group != "kapp.k14s.io" {
		return false, nil
	}
	harmless := []string{"apiVersion", "kind", "metadata", "minimumRequiredVersion", "diffMaskRules", "preflightRules", "diffAgainstLastAppliedFieldExclusionRules"}
	settings := slices.DeleteFunc(slices.Sorted(maps.Keys(obj.Object)), func(key string) bool { return slices.Contains(harmless, key) })
	if len(settings) == 0 {
		return true, nil
	}
	return true, &object.InputError{Origin: obj.Origin, Err: fmt.Errorf(
		"berth cannot honour kapp's %s; remove the Config, and use berth.dev/ignore for rebase rules and --health-rules for wait rules", strings.Join(settings, ", "))}
}

// changeRule orders an object against a group of others.
type changeRule struct {
	group string
	// follows is true if the object comes after the group, and false if before.
	follows bool
	until   milestone
}

func readChangeGroup(p *policy, _, value string) error {
	p.groups = append(p.groups, strings.TrimSpace(value))
	return nil
}

func readChangeRule(p *policy, _, value string) error {
	words := strings.Fields(value)
	if len(words) != 4 {
		return fmt.Errorf("%q is not a rule such as \"upsert after upserting GROUP\"", value)
	}
	rule := changeRule{group: words[3]}
	switch strings.Join(words[:3], " ") {
	case "upsert after upserting":
		rule.follows, rule.until = true, ready
	case "upsert before upserting":
		rule.until = ready
	// Objects are deleted against the order in which they are written.
	case "delete before deleting":
		rule.follows = true
	case "delete after deleting":
	case "upsert before deleting", "delete after upserting":
		return nil
	default:
		return errors.New("berth cannot honour this rule: it prunes after all writes, or with --prune-first before all")
	}
	p.rules = append(p.rules, rule)
	return nil
}

// linkChangeRules adds the edges of kapp's groups and rules. A rule about a group
// with no member, such as one of kapp's own, has no effect.
func linkChangeRules(items []*item) {
	members := map[string][]*item{}
	for _, it := range items {
		for _, group := range it.policy.groups {
			members[it.groupName(group)] = append(members[it.groupName(group)], it)
		}
	}
	for _, it := range items {
		for _, rule := range it.policy.rules {
			for _, other := range members[it.groupName(rule.group)] {
				first, second := it, other
				if rule.follows {
					first, second = other, it
				}
				if first != second {
					second.node.needs = append(second.node.needs, edge{on: first.node, until: rule.until, declared: true})
				}
			}
		}
	}
}

func (it *item) groupName(pattern string) string {
	defined := kindDefinedBy(it.desired.Unstructured)
	return strings.NewReplacer(
		"{name}", it.ref.Name, "{namespace}", it.ref.Namespace, "{kind}", it.ref.Kind, "{api-group}", it.ref.Group,
		"{crd-kind}", defined.Kind, "{crd-group}", defined.Group,
	).Replace(pattern)
}
