package fieldset

import (
	"iter"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Write is one entry of managedFields: the last write of a manager.
type Write struct {
	Manager, Subresource string

	applied bool
	stamp   string
	// fields is the field set of entry. Both are part of the object.
	entry, fields map[string]any
}

// Writes reads an object's managedFields in place. GetManagedFields would turn
// every field set back into JSON text.
func Writes(obj *unstructured.Unstructured) iter.Seq[Write] {
	field, _, _ := unstructured.NestedFieldNoCopy(obj.Object, "metadata", "managedFields")
	entries, _ := field.([]any)
	return func(yield func(Write) bool) {
		for _, element := range entries {
			entry, _ := element.(map[string]any)
			write := Write{entry: entry, applied: entry["operation"] == "Apply"}
			write.Manager, _ = entry["manager"].(string)
			write.Subresource, _ = entry["subresource"].(string)
			write.stamp, _ = entry["time"].(string)
			write.fields, _ = entry["fieldsV1"].(map[string]any)
			if !yield(write) {
				return
			}
		}
	}
}

// OfStatus reports whether the write went to the status subresource.
func (w Write) OfStatus() bool { return w.Subresource == "status" }

// Time returns when the write was made. The scale subresource records none.
func (w Write) Time() time.Time {
	written, _ := time.Parse(time.RFC3339, w.stamp)
	return written
}

// LastWrite returns the time of the latest write that matches, or zero.
func LastWrite(obj *unstructured.Unstructured, match func(Write) bool) time.Time {
	var last time.Time
	for write := range Writes(obj) {
		if match(write) && write.Time().After(last) {
			last = write.Time()
		}
	}
	return last
}

// ChangedBy returns the other managers that have written to the object, apart
// from its status, since the manager last did.
func ChangedBy(obj *unstructured.Unstructured, manager string) []string {
	since := LastWrite(obj, func(write Write) bool { return write.Manager == manager })
	var others []string
	for write := range Writes(obj) {
		if at := write.Time(); write.Manager != manager && !write.OfStatus() && (at.IsZero() || !at.Before(since)) {
			others = append(others, write.Manager)
		}
	}
	slices.Sort(others)
	return slices.Compact(others)
}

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
