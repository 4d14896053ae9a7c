package apply

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"berth.dev/berth/internal/nearest"
	"berth.dev/berth/object"
)

// stage is an object's place in the order that the user declared for groups of
// objects. Every object of a stage is ready before the next is written.
type stage struct {
	// phase is -1 for a hook that runs before the rest, and 1 for one after.
	phase     int
	set, wave int
	// weight and turn order hooks among themselves.
	weight, turn int
}

func (it *item) stage() stage { return it.place }

func (s stage) compare(other stage) int {
	return slices.Compare([]int{s.phase, s.set, s.wave, s.weight, s.turn}, []int{other.phase, other.set, other.wave, other.weight, other.turn})
}

// milestone is what an edge waits for.
type milestone int

const (
	exists milestone = iota
	// warmedUp is ready, or else given a fair time to get there. A webhook's
	// backend may not become ready until its configuration exists.
	warmedUp
	ready
	milestones
)

type edge struct {
	on       *node
	until    milestone
	declared bool
}

// node is an item, or with none a barrier that stands for a group of them and
// keeps the number of edges in proportion to the number of objects.
type node struct {
	item  *item
	needs []edge
	// awaitedBy holds the nodes that wait for each milestone of this one.
	awaitedBy [milestones][]*node
}

// graph is the order in which a run's objects may be written.
type graph struct {
	nodes       []*node
	definitions map[schema.GroupKind]*item
	autoscalers []*unstructured.Unstructured
}

func newGraph(items []*item, byRef map[object.Ref]*item, dormant ...*item) (*graph, error) {
	g := &graph{definitions: map[schema.GroupKind]*item{}}
	for _, it := range items {
		it.node = &node{item: it}
		g.nodes = append(g.nodes, it.node)
		if it.ref.GroupKind() == crdKind {
			g.definitions[kindDefinedBy(it.desired.Unstructured)] = it
		} else if text(it.desired.Unstructured, "spec", "scaleTargetRef", "name") != "" {
			g.autoscalers = append(g.autoscalers, it.desired.Unstructured)
		}
	}
	for _, it := range items {
		// No order can put an object before its own Namespace or CRD.
		for _, needed := range []*item{byRef[object.Ref{Kind: namespaceKind.Kind, Name: it.ref.Namespace}], g.definitions[it.ref.GroupKind()]} {
			if needed != nil && it.place.compare(needed.place) < 0 {
				needed.place = it.place
			}
		}
	}
	g.linkStages(items)
	linkChangeRules(items)
	if err := linkDependsOn(items, byRef, indexByRef(dormant)); err != nil {
		return nil, err
	}
	g.linkImplied(items, byRef)
	order, err := g.untangle()
	if err != nil {
		return nil, err
	}
	depth := map[*node]int{}
	for _, n := range order {
		for _, e := range n.needs {
			e.on.awaitedBy[e.until] = append(e.on.awaitedBy[e.until], n)
			if e.declared {
				depth[n] = max(depth[n], depth[e.on]+1)
			}
		}
		if n.item != nil {
			n.item.entry.Order = depth[n]
		}
	}
	return g, nil
}

func (g *graph) barrier(members []*item, until milestone, declared bool) *node {
	n := &node{}
	for _, it := range members {
		n.needs = append(n.needs, edge{on: it.node, until: until, declared: declared})
	}
	g.nodes = append(g.nodes, n)
	return n
}

func (g *graph) linkStages(items []*item) {
	members := map[stage][]*item{}
	for _, it := range items {
		members[it.stage()] = append(members[it.stage()], it)
	}
	stages := slices.SortedFunc(maps.Keys(members), stage.compare)
	for i := 1; i < len(stages); i++ {
		previous := g.barrier(members[stages[i-1]], ready, true)
		for _, it := range members[stages[i]] {
			it.node.needs = append(it.node.needs, edge{on: previous, until: ready, declared: true})
		}
	}
}

func linkDependsOn(items []*item, byRef, dormant map[object.Ref]*item) error {
	var errs []error
	for _, it := range items {
		for _, ref := range it.policy.dependsOn {
			if needed := sibling(byRef, ref, it.ref.Namespace); needed != nil {
				it.node.needs = append(it.node.needs, edge{on: needed.node, until: ready, declared: true})
				continue
			}
			if sibling(dormant, ref, it.ref.Namespace) != nil {
				continue
			}
			var names []string
			for other := range byRef {
				names = append(names, other.String())
			}
			errs = append(errs, refuse(it.desired, "it depends on %s, which is not in the input%s", ref, nearest.Hint(ref.String(), names)))
		}
	}
	return errors.Join(errs...)
}

// sibling finds the item that a reference means, whether or not its author knew the scope.
func sibling(byRef map[object.Ref]*item, ref object.Ref, namespace string) *item {
	ref.Namespace = cmp.Or(ref.Namespace, namespace)
	if it := byRef[ref]; it != nil {
		return it
	}
	ref.Namespace = ""
	return byRef[ref]
}

// untangle returns the nodes in an order that respects every edge. Where
// implied edges close a circle it drops them, first those that go against the
// usual layering. A circle that the user declared is an error.
func (g *graph) untangle() ([]*node, error) {
	againstLayers := func(n *node, e edge) bool {
		return n.item != nil && e.on.item != nil && layerOf(e.on.item.ref.GroupKind()) >= layerOf(n.item.ref.GroupKind())
	}
	order, tangled := g.sort()
	for _, droppable := range []func(*node, edge) bool{againstLayers, func(*node, edge) bool { return true }} {
		if len(tangled) == 0 {
			break
		}
		for n := range tangled {
			n.needs = slices.DeleteFunc(n.needs, func(e edge) bool { return !e.declared && tangled[e.on] && droppable(n, e) })
		}
		order, tangled = g.sort()
	}
	var circle []*item
	for _, n := range g.nodes {
		if tangled[n] && n.item != nil {
			circle = append(circle, n.item)
		}
	}
	if len(circle) == 0 {
		return order, nil
	}
	names := make([]string, min(len(circle), 5))
	for i := range names {
		names[i] = circle[i].ref.String()
	}
	return nil, refuse(circle[0].desired, "waves and depends-on make these objects wait for each other: %s", strings.Join(names, ", "))
}

// sort returns the nodes that can be put in order, and those that lie on or between circles.
func (g *graph) sort() (order []*node, tangled map[*node]bool) {
	needs, dependents := map[*node][]*node{}, map[*node][]*node{}
	for _, n := range g.nodes {
		for _, e := range n.needs {
			needs[n], dependents[e.on] = append(needs[n], e.on), append(dependents[e.on], n)
		}
	}
	order = peel(g.nodes, needs, dependents)
	if len(order) == len(g.nodes) {
		return order, nil
	}
	tangled = map[*node]bool{}
	for _, n := range g.nodes {
		tangled[n] = true
	}
	for _, n := range slices.Concat(order, peel(g.nodes, dependents, needs)) {
		delete(tangled, n)
	}
	return order, tangled
}

// peel takes off, again and again, the nodes that have nothing left before them.
func peel[T comparable](nodes []T, before, after map[T][]T) []T {
	left := make(map[T]int, len(nodes))
	order := filter(nodes, func(n T) bool {
		left[n] = len(before[n])
		return left[n] == 0
	})
	for i := 0; i < len(order); i++ {
		for _, next := range after[order[i]] {
			if left[next]--; left[next] == 0 {
				order = append(order, next)
			}
		}
	}
	return order
}

// restsOn reports whether any of the items is among what the node needs, at any
// depth, for other reasons than a declared order.
func (n *node) restsOn(items map[*item]bool) bool {
	seen := map[*node]bool{}
	for queue := []*node{n}; len(queue) > 0; queue = queue[1:] {
		for _, e := range queue[0].needs {
			if e.declared || seen[e.on] {
				continue
			}
			if items[e.on.item] {
				return true
			}
			seen[e.on], queue = true, append(queue, e.on)
		}
	}
	return false
}
