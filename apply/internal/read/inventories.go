package read

import (
	"context"
	"slices"

	"berth.dev/berth/internal/lists"
	"berth.dev/berth/internal/parallel"
	"berth.dev/berth/inventory"
)

// InventoriesIn lists the inventories of a bundle in the given namespaces. It tries one
// list of the whole cluster in place of a great many.
func InventoriesIn(ctx context.Context, list func(ctx context.Context, namespace, bundle string) ([]inventory.Listed, error), namespaces []string, bundle string) ([]inventory.Listed, error) {
	if len(namespaces) > manyNamespaces {
		if all, err := list(ctx, "", bundle); err == nil {
			return lists.Filter(all, func(listed inventory.Listed) bool { return slices.Contains(namespaces, listed.Record.Namespace) }), nil
		}
	}
	found, err := parallel.Map(namespaces, func(namespace string) ([]inventory.Listed, error) { return list(ctx, namespace, bundle) })
	return slices.Concat(found...), err
}
