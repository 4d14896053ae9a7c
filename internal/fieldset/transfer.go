package fieldset

import (
	"errors"
	"slices"

	"github.com/fluxcd/pkg/ssa"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/value"
)

// Transfer moves the ownership of fields from previous field managers to a new one.
type Transfer struct {
	From []string
	To   string
	// Unowned lists map fields that get no owner, so that the next apply leaves them as they are.
	Unowned []Path
}

func (t Transfer) takes(entry metav1.ManagedFieldsEntry) bool {
	return entry.Subresource == "" && slices.Contains(t.From, entry.Manager)
}

// Entries returns obj's managedFields after the transfer. From then on, an
// apply of the new manager removes each of those fields that it leaves out.
func (t Transfer) Entries(obj *unstructured.Unstructured) ([]metav1.ManagedFieldsEntry, error) {
	entries := obj.GetManagedFields()
	if !slices.ContainsFunc(entries, t.takes) {
		return entries, nil
	}
	var from []ssa.FieldManager
	for i, entry := range entries {
		if t.takes(entry) {
			from = append(from, ssa.FieldManager{Name: entry.Manager, ExactMatch: true, OperationType: entry.Operation})
		}
		// ssa v0.78.0 returns the new manager's entry twice unless it comes before those that it absorbs.
		if t.isTarget(entry) {
			entries[0], entries[i] = entry, entries[0]
		}
	}
	reordered := &unstructured.Unstructured{}
	reordered.SetManagedFields(entries)
	patches, err := ssa.PatchReplaceFieldsManagers(reordered, from, t.To)
	if len(patches) > 0 {
		entries = patches[0].Value
	}
	set, unionErr := union(entries, t.isTarget)
	if err := errors.Join(err, unionErr); err != nil {
		return nil, err
	}
	fields, err := ssa.SetToFields(*t.withoutSpare(set))
	entries[slices.IndexFunc(entries, t.isTarget)].FieldsV1 = &fields
	return entries, err
}

func (t Transfer) isTarget(entry metav1.ManagedFieldsEntry) bool {
	return entry.Manager == t.To && entry.Operation == metav1.ManagedFieldsOperationApply
}

// Preview takes the result of a dry run from before the transfer, and returns it without the fields
// that the same apply will remove after the transfer.
func (t Transfer) Preview(dryRun *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	entries := dryRun.GetManagedFields()
	previous, err := union(entries, t.takes)
	if err != nil {
		return nil, err
	}
	kept, err := union(entries, func(entry metav1.ManagedFieldsEntry) bool { return !t.takes(entry) })
	if err != nil {
		return nil, err
	}
	after := dryRun.DeepCopy()
	previous = t.withoutSpare(previous)
	// The top level always stays, also where nobody owns a field of it.
	for key, child := range after.Object {
		element := fieldpath.PathElement{FieldName: &key}
		after.Object[key] = without(child, previous.WithPrefix(element), kept.WithPrefix(element))
	}
	return after, nil
}

func (t Transfer) withoutSpare(set *fieldpath.Set) *fieldpath.Set {
	for _, path := range t.Unowned {
		var elements fieldpath.Path
		for _, name := range path {
			elements = append(elements, fieldpath.PathElement{FieldName: &name})
		}
		set = set.Difference(fieldpath.NewSet(elements))
	}
	return set
}

func union(entries []metav1.ManagedFieldsEntry, wanted func(metav1.ManagedFieldsEntry) bool) (*fieldpath.Set, error) {
	all := &fieldpath.Set{}
	for _, entry := range entries {
		if entry.FieldsV1 == nil || !wanted(entry) {
			continue
		}
		set, err := ssa.FieldsToSet(*entry.FieldsV1)
		if err != nil {
			return nil, err
		}
		all = all.Union(&set)
	}
	return all, nil
}

// without removes from content the fields that are in previous and not in kept.
func without(content any, previous, kept *fieldpath.Set) any {
	visit := func(element fieldpath.PathElement) {
		_, keptBelow := kept.Children.Get(element)
		stays := keptBelow || kept.Members.Has(element)
		switch parent := content.(type) {
		case map[string]any:
			if element.FieldName == nil {
				return
			}
			if child, ok := parent[*element.FieldName]; ok && stays {
				parent[*element.FieldName] = without(child, previous.WithPrefix(element), kept.WithPrefix(element))
			} else {
				delete(parent, *element.FieldName)
			}
		case []any:
			if i := slices.IndexFunc(parent, func(item any) bool { return selects(element, item) }); i >= 0 && stays {
				parent[i] = without(parent[i], previous.WithPrefix(element), kept.WithPrefix(element))
			} else if i >= 0 {
				content = slices.Delete(parent, i, i+1)
			}
		}
	}
	previous.Members.Iterate(func(element fieldpath.PathElement) {
		if _, hasChildren := previous.Children.Get(element); !hasChildren {
			visit(element)
		}
	})
	previous.Children.Iterate(visit)
	return content
}

func selects(element fieldpath.PathElement, item any) bool {
	if element.Value != nil {
		return value.Equals(*element.Value, value.NewValueInterface(item))
	}
	fields, _ := item.(map[string]any)
	return element.Key != nil && !slices.ContainsFunc(*element.Key, func(key value.Field) bool {
		return !value.Equals(key.Value, value.NewValueInterface(fields[key.Name]))
	})
}
