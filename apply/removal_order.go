package apply

import (
	"maps"
	"math"
	"slices"
)

// removalRank orders deletions, highest first.
type removalRank [3]int

// removalBatches groups the items that are to be pruned in the order in which
// they go: against the declared order, and within it custom resources before
// their controllers, webhooks before their backends, and rights last. What
// holds other objects goes after all of them.
func removalBatches(items []*item) [][]*item {
	defined, firstWorkload := map[string]bool{}, math.MaxInt
	for _, it := range items {
		if it.ref.GroupKind() == crdKind {
			defined[it.ref.Name] = true
		} else if layerOf(it.ref.GroupKind()) == workloadLayer {
			firstWorkload = min(firstWorkload, it.entry.Order)
		}
	}
	byRank := map[removalRank][]*item{}
	for _, it := range filter(items, (*item).awaitsRemoval) {
		layer := layerOf(it.ref.GroupKind())
		rank := removalRank{0, it.entry.Order, int(layer)}
		switch {
		case layer == foundationLayer:
			rank = removalRank{-1}
		case layer == workloadLayer:
			// A pod is indifferent to losing its ConfigMap while it shuts down.
			rank[2] = int(supportLayer)
		case it.needsController() && defined[it.definitionName()] && it.entry.Order <= firstWorkload:
			// The declared order would not keep its controller for it.
			rank[0] = 1
		}
		byRank[rank] = append(byRank[rank], it)
	}
	var batches [][]*item
	for _, rank := range slices.SortedFunc(maps.Keys(byRank), func(a, b removalRank) int { return slices.Compare(b[:], a[:]) }) {
		batches = append(batches, byRank[rank])
	}
	return batches
}

// needsController reports whether the live object goes only once a controller,
// which may be the instance's own, has let it.
func (it *item) needsController() bool {
	return isCustom(it.ref.GroupKind()) && it.live != nil && len(it.live.GetFinalizers()) > 0
}
