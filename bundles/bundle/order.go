package bundle

import (
	"slices"
	"strings"

	"berth.dev/berth/bundles/internal/cueval"
	"berth.dev/berth/internal/nearest"
)

// order fills in DependsOn: as declared if any instance declares it, and else
// each on the one before.
func order(r *reader, instances []instanceSpec) error {
	names := make([]string, len(instances))
	declared := false
	for i, m := range instances {
		names[i] = m.Name
		declared = declared || cueval.At(m.value, "dependsOn").Exists()
	}
	for i := range instances {
		m := &instances[i]
		if !declared && i > 0 {
			m.DependsOn = []string{names[i-1]}
		}
		for _, item := range r.items(cueval.At(m.value, "dependsOn")) {
			if name := r.text(item); !slices.Contains(names, name) {
				r.check(cueval.Invalid(item, "names no instance of this bundle%s", nearest.Hint(name, slices.Concat(names[:i], names[i+1:]))))
			} else if !slices.Contains(m.DependsOn, name) {
				m.DependsOn = append(m.DependsOn, name)
			}
		}
	}
	return checkAcyclic(instances)
}

func checkAcyclic(instances []instanceSpec) error {
	byName, visited := map[string]instanceSpec{}, map[string]bool{}
	for _, m := range instances {
		byName[m.Name] = m
	}
	var visit func(name string, path []string) error
	visit = func(name string, path []string) error {
		if start := slices.Index(path, name); start >= 0 {
			cycle := strings.Join(slices.Concat(path[start:], []string{name}), " -> ")
			return cueval.Invalid(cueval.At(byName[name].value, "dependsOn"), "a cycle: %s; remove one of these dependencies", cycle)
		}
		if visited[name] {
			return nil
		}
		for _, needed := range byName[name].DependsOn {
			if err := visit(needed, append(path, name)); err != nil {
				return err
			}
		}
		visited[name] = true
		return nil
	}
	for _, m := range instances {
		if err := visit(m.Name, nil); err != nil {
			return err
		}
	}
	return nil
}
