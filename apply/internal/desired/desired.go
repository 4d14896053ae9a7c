// Package desired is the one input pipeline: it cleans an instance's objects,
// gives each its scope, labels and hash, and finds what is wrong with them.
package desired

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"berth.dev/berth/apply/internal/annotations"
	"berth.dev/berth/apply/internal/kinds"
	"berth.dev/berth/apply/internal/ownership"
	"berth.dev/berth/apply/result"
	"berth.dev/berth/internal/discovery"
	"berth.dev/berth/internal/lint"
	"berth.dev/berth/internal/lists"
	"berth.dev/berth/object"
)

// Object is an object of the input as it is to be applied.
type Object struct {
	object.Object

	Ref      object.Ref
	Resource discovery.Resource
	Policy   annotations.Policy
	// Hash is stored in the inventory, so its definition must never change.
	Hash string
	// Generated says that berth made up the name from a generateName.
	Generated bool
	// Variants are hooks of the same name for other events.
	Variants []*Object
	// SkipReason, if set, says why no run applies the object.
	SkipReason string
	// ChartCRD says that it is a CRD from a chart's crds directory.
	ChartCRD bool
	// Namesakes are a chart's hooks that have the name of this regular object.
	Namesakes []annotations.Hook
}

// Kind returns the object's group and kind.
func (o *Object) Kind() schema.GroupKind { return o.Ref.GroupKind() }

// IsHook reports whether the object is applied around a run.
func (o *Object) IsHook() bool { return o.Policy.Hook.Is }

// Set is the desired state of an instance.
type Set struct {
	Instance object.Instance
	Owner    ownership.Instance
	Objects  []*Object
	Skipped  []*Object
	// Postponed are of kinds that an earlier instance of the bundle may install.
	Postponed []*Object
	// Defined is what the CRDs of the input serve.
	Defined map[schema.GroupVersionKind]discovery.Resource
	// Digest tells whether another input is the same. Like Object.Hash, it is stored.
	Digest string
}

// Clean returns the instance without the fields that the server sets.
func Clean(instance object.Instance) (object.Instance, error) {
	cleaned, err := lint.Clean(instance.Objects)
	if err == nil && len(cleaned) == 0 {
		err = result.ErrEmpty
	}
	if err == nil {
		instance.Objects = cleaned
	}
	return instance, err
}

// Resolve turns a cleaned instance into its desired state.
func Resolve(instance object.Instance, scope Scope) (*Set, error) {
	r := NewResolver(instance, scope)
	set := &Set{Instance: instance, Owner: r.owner, Defined: r.defined}
	var errs []error
	for _, obj := range instance.Objects {
		resolved, err := r.Resolve(obj)
		errs = append(errs, err)
		for _, o := range resolved {
			switch {
			case o.SkipReason != "":
				set.Skipped = append(set.Skipped, o)
			case o.Resource.Plural == "":
				set.Postponed = append(set.Postponed, o)
			default:
				set.Objects = append(set.Objects, o)
			}
		}
	}
	if set.Digest = digest(instance, set.Objects); instance.Source.Kind == object.Chart {
		set.Objects = mergeChartObjects(set.Objects)
	}
	set.Objects = mergeVariants(set.Objects)
	errs = append(errs, lint.Duplicates(lists.Map(set.Objects, func(o *Object) object.Object { return o.Object })))
	err := errors.Join(errs...)
	if err == nil && len(set.Objects)+len(set.Postponed) == 0 && scope.APIs != nil {
		err = result.ErrEmpty
	}
	return set, err
}

// ExpectedKinds returns the kinds of an input that it does not define itself.
func ExpectedKinds(instance object.Instance) []schema.GroupVersionKind {
	defined := kinds.Defined(instance.Objects)
	used := lists.Map(instance.Objects, func(obj object.Object) schema.GroupVersionKind { return obj.GroupVersionKind() })
	return slices.DeleteFunc(used, func(kind schema.GroupVersionKind) bool { return defined[kind].Plural != "" })
}

// Index returns objects by their references.
func Index(objs []*Object) map[object.Ref]*Object {
	index := make(map[object.Ref]*Object, len(objs))
	for _, o := range objs {
		index[o.Ref] = o
	}
	return index
}

// Find returns what a reference means, whether or not its author knew the scope.
func Find[T any](index map[object.Ref]T, ref object.Ref, namespace string) (T, bool) {
	ref.Namespace = cmp.Or(ref.Namespace, namespace)
	if found, ok := index[ref]; ok {
		return found, true
	}
	ref.Namespace = ""
	found, ok := index[ref]
	return found, ok
}

// Editable returns a copy whose top level and metadata may be changed.
func Editable(obj *unstructured.Unstructured) *unstructured.Unstructured {
	content := maps.Clone(obj.Object)
	if metadata, ok := content["metadata"].(map[string]any); ok {
		content["metadata"] = maps.Clone(metadata)
	}
	return &unstructured.Unstructured{Object: content}
}
