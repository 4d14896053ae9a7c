package bundle

import (
	"fmt"
	"slices"

	"berth.dev/berth/internal/lists"
	"berth.dev/berth/internal/nearest"
)

// Only returns the names of [Options.Instances].
func (b *Bundle) Only() []string { return slices.Clone(b.options.Instances) }

// Rest returns the bundle that builds the instances which [Options.Instances] leaves out.
func (b *Bundle) Rest() *Bundle {
	rest := *b
	rest.inverted = true
	return &rest
}

// selected returns the instances to build. They keep the order that they have
// through those that are left out.
func (b *Bundle) selected(all []instanceSpec) ([]instanceSpec, error) {
	names := lists.Map(all, func(m instanceSpec) string { return m.Name })
	for _, name := range b.options.Instances {
		if !slices.Contains(names, name) {
			return nil, fmt.Errorf("the bundle has no instance %q%s", name, nearest.Hint(name, names))
		}
	}
	isSelected := func(name string) bool {
		return b.inverted != (len(b.options.Instances) == 0 || slices.Contains(b.options.Instances, name))
	}
	chosen := lists.Filter(all, func(m instanceSpec) bool { return isSelected(m.Name) })
	for i, m := range chosen {
		needs := slices.Clone(m.DependsOn)
		for next := 0; next < len(needs); next++ {
			if !isSelected(needs[next]) {
				further := all[slices.Index(names, needs[next])].DependsOn
				needs = append(needs, lists.Filter(further, func(name string) bool { return !slices.Contains(needs, name) })...)
			}
		}
		chosen[i].DependsOn = slices.DeleteFunc(needs, func(name string) bool { return !isSelected(name) })
	}
	return chosen, nil
}
