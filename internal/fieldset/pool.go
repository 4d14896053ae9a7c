package fieldset

import (
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Pool lets objects share the equal parts of their field sets, which take as much
// memory as all the rest and differ little within a kind. The zero Pool is ready.
type Pool struct {
	// latest maps a poolKey to the last field set seen under it.
	latest sync.Map
}

type poolKey struct{ kind, manager, subresource string }

// Share replaces parts of obj's field sets with equal ones that are already in memory. obj must not be
// in use yet, and its field sets must be copied before they are modified.
func (p *Pool) Share(obj *unstructured.Unstructured) {
	for write := range Writes(obj) {
		set := write.fields
		if set == nil {
			continue
		}
		key := poolKey{obj.GetKind(), write.Manager, write.Subresource}
		latest, _ := p.latest.Load(key)
		if previous, known := latest.(map[string]any); known && shareWith(set, previous) {
			write.entry["fieldsV1"] = previous
		} else {
			p.latest.Store(key, set)
		}
	}
}

// shareWith replaces the parts of set that model has too, and reports whether the two are equal.
func shareWith(set, previous map[string]any) bool {
	equal := len(set) == len(previous)
	for element, children := range set {
		own, isSet := children.(map[string]any)
		if theirs, known := previous[element].(map[string]any); isSet && known && shareWith(own, theirs) {
			set[element] = theirs
		} else {
			equal = false
		}
	}
	return equal
}
