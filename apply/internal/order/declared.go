package order

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"berth.dev/berth/apply/internal/desired"
	"berth.dev/berth/apply/internal/kinds"
	"berth.dev/berth/internal/lists"
	"berth.dev/berth/internal/nearest"
	"berth.dev/berth/object"
)

func (n *Node) follow(earlier *Node, until Milestone) {
	n.Needs = append(n.Needs, Edge{On: earlier, Until: until, Declared: true})
}

func (g *Graph) linkStages(nodes []*Node) {
	members := map[Stage][]*Node{}
	for _, n := range nodes {
		members[n.Stage] = append(members[n.Stage], n)
	}
	stages := slices.SortedFunc(maps.Keys(members), Stage.Compare)
	for i := 1; i < len(stages); i++ {
		barrier := &Node{}
		for _, n := range members[stages[i-1]] {
			barrier.follow(n, Ready)
		}
		for _, n := range members[stages[i]] {
			n.follow(barrier, Ready)
		}
		g.Nodes = append(g.Nodes, barrier)
	}
}

func (g *Graph) linkDependsOn(nodes []*Node, absent map[object.Ref]*desired.Object) error {
	var errs []error
	for _, n := range nodes {
		for _, ref := range n.Object.Policy.DependsOn {
			if needed, ok := desired.Find(g.ByRef, ref, n.Object.Ref.Namespace); ok {
				n.follow(needed, Ready)
			} else if _, ok := desired.Find(absent, ref, n.Object.Ref.Namespace); !ok {
				names := lists.Map(nodes, func(other *Node) string { return other.Object.Ref.String() })
				errs = append(errs, n.Object.Errorf("it depends on %s, which is not in the input%s", ref, nearest.Hint(ref.String(), names)))
			}
		}
	}
	return errors.Join(errs...)
}

// linkChangeRules adds the edges of kapp's groups and rules. A rule about a group
// with no member, such as one of kapp's own, has no effect.
func linkChangeRules(nodes []*Node) {
	members := map[string][]*Node{}
	for _, n := range nodes {
		for _, group := range n.Object.Policy.ChangeGroups {
			name := groupName(n.Object, group)
			members[name] = append(members[name], n)
		}
	}
	for _, n := range nodes {
		for _, rule := range n.Object.Policy.ChangeRules {
			until := Exists
			if rule.UntilReady {
				until = Ready
			}
			for _, other := range members[groupName(n.Object, rule.Group)] {
				if other != n && rule.Follows {
					n.follow(other, until)
				} else if other != n {
					other.follow(n, until)
				}
			}
		}
	}
}

func groupName(o *desired.Object, pattern string) string {
	defined := kinds.DefinedBy(o.Unstructured)
	return strings.NewReplacer(
		"{name}", o.Ref.Name, "{namespace}", o.Ref.Namespace, "{kind}", o.Ref.Kind, "{api-group}", o.Ref.Group,
		"{crd-kind}", defined.Kind, "{crd-group}", defined.Group,
	).Replace(pattern)
}
