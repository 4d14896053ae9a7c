package draw

import (
	"fmt"
	"slices"

	"berth.dev/berth/internal/lists"
	"berth.dev/berth/object"
)

// withRandomFields returns the objects of p, each with the fields that follow from
// a draw that is not among the kept ones.
func (c *Chart) withRandomFields(p pass, kept []Draw, unnamed []string) []object.Object {
	isNew := func(d Draw) bool {
		return !slices.ContainsFunc(kept, func(other Draw) bool { return slices.Equal(other.Parts, d.Parts) })
	}
	if !slices.ContainsFunc(p.draws, isNew) {
		return p.Objects
	}
	all := fieldsOf(p.Objects, unnamed)
	var places []string
	for _, d := range lists.Filter(p.draws, isNew) {
		places = append(places, d.Places...)
	}
	// A draw's places lack the checksums over a value that is also shown as it is.
	if altered, ok := c.probe(p, isNew); ok {
		places = append(places, all.differing(fieldsOf(altered.Objects, unnamed))...)
	}
	objects := slices.Clone(p.Objects)
	for _, place := range places {
		if f, isField := all[place]; isField {
			objects[f.object].Random = append(slices.Clip(objects[f.object].Random), lists.Map(f.path, func(step any) string { return fmt.Sprint(step) }))
		}
	}
	return objects
}
