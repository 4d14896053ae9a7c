package apply

import (
	"errors"
	"fmt"
	"strings"
)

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
