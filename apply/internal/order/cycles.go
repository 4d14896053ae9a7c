package order

import (
	"errors"
	"slices"
	"strings"

	"berth.dev/berth/apply/internal/kinds"
	"berth.dev/berth/internal/lists"
)

// ErrCycle says that the order which the user declared is impossible.
var ErrCycle = errors.New("waves and depends-on form a cycle")

// breakCycles returns the nodes in an order that respects every edge. Where
// implied edges close a cycle it drops them, first those that go against the
// usual layering. A cycle that the user declared is an error.
func (g *Graph) breakCycles() ([]*Node, error) {
	againstLayers := func(n *Node, e Edge) bool { return kinds.LayerOf(e.On.Object.Kind()) >= kinds.LayerOf(n.Object.Kind()) }
	sorted, cyclic := TopoSort(g.Nodes, (*Node).predecessors)
	for _, droppable := range []func(*Node, Edge) bool{againstLayers, func(*Node, Edge) bool { return true }} {
		if len(cyclic) == 0 {
			break
		}
		for n := range cyclic {
			n.Needs = slices.DeleteFunc(n.Needs, func(e Edge) bool { return !e.Declared && cyclic[e.On] && droppable(n, e) })
		}
		sorted, cyclic = TopoSort(g.Nodes, (*Node).predecessors)
	}
	cycle := lists.Filter(g.Nodes, func(n *Node) bool { return cyclic[n] && n.Object != nil })
	if len(cycle) == 0 {
		return sorted, nil
	}
	names := lists.Map(cycle[:min(len(cycle), 5)], func(n *Node) string { return n.Object.Ref.String() })
	return nil, cycle[0].Object.Errorf("%w, in which these objects wait for each other: %s", ErrCycle, strings.Join(names, ", "))
}

func (n *Node) predecessors() []*Node { return lists.Map(n.Needs, func(e Edge) *Node { return e.On }) }

// TopoSort returns the nodes that can be put in order, and those that lie on or between cycles.
func TopoSort[T comparable](nodes []T, predecessors func(T) []T) (sorted []T, cyclic map[T]bool) {
	before, after := make(map[T][]T, len(nodes)), make(map[T][]T, len(nodes))
	for _, n := range nodes {
		before[n] = predecessors(n)
		for _, earlier := range before[n] {
			after[earlier] = append(after[earlier], n)
		}
	}
	if sorted = kahn(nodes, before, after); len(sorted) == len(nodes) {
		return sorted, nil
	}
	cyclic = map[T]bool{}
	for _, n := range nodes {
		cyclic[n] = true
	}
	for _, n := range slices.Concat(sorted, kahn(nodes, after, before)) {
		delete(cyclic, n)
	}
	return sorted, cyclic
}

// kahn is Kahn's algorithm. It leaves out the nodes that a cycle comes before.
func kahn[T comparable](nodes []T, before, after map[T][]T) []T {
	left := make(map[T]int, len(nodes))
	sorted := lists.Filter(nodes, func(n T) bool {
		left[n] = len(before[n])
		return left[n] == 0
	})
	for i := 0; i < len(sorted); i++ {
		for _, next := range after[sorted[i]] {
			if left[next]--; left[next] == 0 {
				sorted = append(sorted, next)
			}
		}
	}
	return sorted
}
