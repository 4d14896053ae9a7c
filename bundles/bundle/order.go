package bundle

import (
	"slices"
	"strings"

	"berth.dev/berth/bundles/internal/cueval"
	"berth.dev/berth/internal/nearest"
)

// order fills in DependsOn: as declared if any member declares it, and else
// each on the one before.
func order(r *reader, members []member) error {
	names := make([]string, len(members))
	declared := false
	for i, m := range members {
		names[i] = m.Name
		declared = declared || cueval.At(m.value, "dependsOn").Exists()
	}
	for i := range members {
		m := &members[i]
		if !declared && i > 0 {
			m.DependsOn = []string{names[i-1]}
		}
		for _, item := range r.items(cueval.At(m.value, "dependsOn")) {
			if name := r.text(item); !slices.Contains(names, name) {
				r.check(cueval.Wrong(item, "names no instance of this bundle%s", nearest.Hint(name, slices.Concat(names[:i], names[i+1:]))))
			} else if !slices.Contains(m.DependsOn, name) {
				m.DependsOn = append(m.DependsOn, name)
			}
		}
	}
	return checkAcyclic(members)
}

func checkAcyclic(members []member) error {
	byName, cleared := map[string]member{}, map[string]bool{}
	for _, m := range members {
		byName[m.Name] = m
	}
	var visit func(name string, trail []string) error
	visit = func(name string, trail []string) error {
		if start := slices.Index(trail, name); start >= 0 {
			cycle := strings.Join(slices.Concat(trail[start:], []string{name}), " -> ")
			return cueval.Wrong(cueval.At(byName[name].value, "dependsOn"), "a cycle: %s; remove one of these dependencies", cycle)
		}
		if cleared[name] {
			return nil
		}
		for _, needed := range byName[name].DependsOn {
			if err := visit(needed, append(trail, name)); err != nil {
				return err
			}
		}
		cleared[name] = true
		return nil
	}
	for _, m := range members {
		if err := visit(m.Name, nil); err != nil {
			return err
		}
	}
	return nil
}
