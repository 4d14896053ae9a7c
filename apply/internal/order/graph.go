// Package order works out in which order objects may be written, and deleted.
package order

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"berth.dev/berth/apply/internal/desired"
	"berth.dev/berth/apply/internal/kinds"
	"berth.dev/berth/object"
)

// Stage is an object's place in the order that the user declared for groups of
// objects. Every object of a stage is ready before the next is written.
type Stage struct {
	// Phase is -1 for a hook that runs before the rest, and 1 for one after.
	Phase     int
	Set, Wave int
	// Weight and Turn order hooks among themselves.
	Weight, Turn int
}

// Compare orders stages.
func (s Stage) Compare(other Stage) int {
	return slices.Compare([]int{s.Phase, s.Set, s.Wave, s.Weight, s.Turn}, []int{other.Phase, other.Set, other.Wave, other.Weight, other.Turn})
}

// Milestone is what an edge waits for.
type Milestone int

// The milestones. Each implies those before it.
const (
	Exists Milestone = iota
	// WarmedUp is ready, or else given a fair time to get there. A webhook's
	// backend may not become ready until its configuration exists.
	WarmedUp
	Ready
	Milestones
)

// Edge makes a node wait for another.
type Edge struct {
	On    *Node
	Until Milestone
	// Declared is false for an edge that follows from what the objects are.
	Declared bool
}

// Node is an object or, with none, a barrier that stands for a stage and keeps
// the number of edges in proportion to the number of objects.
type Node struct {
	Object *desired.Object
	Stage  Stage
	Needs  []Edge
	// AwaitedBy holds the nodes that wait for each milestone of this one.
	AwaitedBy [Milestones][]*Node
	// Depth is the length of the longest chain of declared edges that ends here.
	Depth int
}

// Graph is the order in which a run's objects may be written. It has no cycle.
type Graph struct {
	Nodes []*Node
	ByRef map[object.Ref]*Node
	// CRDs are those of the run, by the kind that they define.
	CRDs map[schema.GroupKind]*Node
}

// Build links nodes that have only their object and stage. A dependency on an
// object that is absent from this run counts as met.
func Build(nodes []*Node, absent map[object.Ref]*desired.Object) (*Graph, error) {
	g := &Graph{Nodes: slices.Clone(nodes), ByRef: make(map[object.Ref]*Node, len(nodes)), CRDs: map[schema.GroupKind]*Node{}}
	for _, n := range nodes {
		if g.ByRef[n.Object.Ref] = n; n.Object.Kind() == kinds.CRD {
			g.CRDs[kinds.DefinedBy(n.Object.Unstructured)] = n
		}
	}
	for _, n := range nodes {
		// No order can put an object before its own Namespace or CRD.
		for _, needed := range []*Node{g.ByRef[kinds.NamespaceRef(n.Object.Ref.Namespace)], g.CRDs[n.Object.Kind()]} {
			if needed != nil && n.Stage.Compare(needed.Stage) < 0 {
				needed.Stage = n.Stage
			}
		}
	}
	g.linkStages(nodes)
	linkChangeRules(nodes)
	missing := g.linkDependsOn(nodes, absent)
	g.linkImplied(nodes)
	sorted, err := g.breakCycles()
	for _, n := range sorted {
		for _, e := range n.Needs {
			if e.On.AwaitedBy[e.Until] = append(e.On.AwaitedBy[e.Until], n); e.Declared {
				n.Depth = max(n.Depth, e.On.Depth+1)
			}
		}
	}
	return g, cmp.Or(err, missing)
}

// AwaitsReadiness reports whether the node is written only after another is ready, directly or not.
func (n *Node) AwaitsReadiness(other *Node) bool {
	seen := map[*Node]bool{}
	for queue := []*Node{n}; len(queue) > 0; queue = queue[1:] {
		for _, e := range queue[0].Needs {
			if e.On == other && e.Until == Ready {
				return true
			} else if !seen[e.On] {
				seen[e.On], queue = true, append(queue, e.On)
			}
		}
	}
	return false
}

// Follows reports whether the node is written after an object that it refers to.
func (n *Node) Follows(ref object.Ref) bool {
	return slices.ContainsFunc(n.Needs, func(e Edge) bool { return e.On.Object != nil && e.On.Object.Ref == ref })
}

// RestsOn reports whether a matching object is among what the node needs, at any
// depth, for other reasons than a declared order.
func (n *Node) RestsOn(matches func(object.Ref) bool) bool {
	seen := map[*Node]bool{}
	for queue := []*Node{n}; len(queue) > 0; queue = queue[1:] {
		for _, e := range queue[0].Needs {
			if e.Declared || seen[e.On] {
				continue
			}
			if matches(e.On.Object.Ref) {
				return true
			}
			seen[e.On], queue = true, append(queue, e.On)
		}
	}
	return false
}
