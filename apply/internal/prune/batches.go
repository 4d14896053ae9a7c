package prune

import (
	"maps"
	"math"
	"slices"

	"berth.dev/berth/apply/internal/kinds"
	"berth.dev/berth/internal/lists"
)

// rank orders deletions, highest first.
type rank [3]int

// Batches groups the objects that are to be deleted in the order in which they go:
// against the declared order, and within it custom resources before their
// controllers, webhooks before their backends, and RBAC last. What holds other
// objects goes after all of them.
func (d Decisions) Batches() [][]Decision {
	crds, firstWorkload := map[string]bool{}, math.MaxInt
	for _, one := range d.All {
		if kind := one.Entry.GroupKind(); kind == kinds.CRD {
			crds[one.Entry.Name] = true
		} else if kinds.IsWorkload(kind) {
			firstWorkload = min(firstWorkload, one.Entry.Order)
		}
	}
	byRank := map[rank][]Decision{}
	for _, one := range d.deleted() {
		layer := kinds.LayerOf(one.Entry.GroupKind())
		place := rank{0, one.Entry.Order, int(layer)}
		switch {
		case layer == kinds.Foundation:
			place = rank{-1}
		case layer == kinds.Workload:
			// A pod is indifferent to losing its ConfigMap while it shuts down.
			place[2] = int(kinds.Support)
		case one.NeedsController() && crds[one.Resource.CRDName()] && one.Entry.Order <= firstWorkload:
			// The declared order would not keep its controller for it.
			place[0] = 1
		}
		byRank[place] = append(byRank[place], *one)
	}
	ranks := slices.SortedFunc(maps.Keys(byRank), func(a, b rank) int { return slices.Compare(b[:], a[:]) })
	return lists.Map(ranks, func(place rank) []Decision { return byRank[place] })
}

// NeedsController reports whether the object goes only once a controller, which
// may be the instance's own, has removed its finalizers.
func (d Decision) NeedsController() bool {
	return kinds.IsCustom(d.Entry.GroupKind()) && d.Live != nil && len(d.Live.GetFinalizers()) > 0
}
