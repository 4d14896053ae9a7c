package fieldset

import (
	"iter"
	"slices"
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
