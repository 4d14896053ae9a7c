package order

import (
	"berth.dev/berth/inventory"
	"berth.dev/berth/object"
)

// DependenciesFirst moves each inventory ahead of those that depend on it.
func DependenciesFirst(records []inventory.Listed, declared []object.Instance) []inventory.Listed {
	needs, placed := map[string][]string{}, map[string]bool{}
	for _, instance := range declared {
		needs[instance.Name] = instance.DependsOn
	}
	var (
		ordered []inventory.Listed
		place   func(name string)
	)
	place = func(name string) {
		if placed[name] {
			return
		}
		placed[name] = true
		for _, needed := range needs[name] {
			place(needed)
		}
		for _, listed := range records {
			if listed.Record.Name == name {
				ordered = append(ordered, listed)
			}
		}
	}
	for _, listed := range records {
		place(listed.Record.Name)
	}
	return ordered
}
