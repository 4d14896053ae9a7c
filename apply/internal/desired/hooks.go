package desired

import (
	"cmp"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"berth.dev/berth/apply/internal/annotations"
	"berth.dev/berth/apply/internal/kinds"
	"berth.dev/berth/internal/lists"
	"berth.dev/berth/object"
)

func preHooks(objs []object.Object, parse func(object.Object) (annotations.Policy, error)) map[object.Ref]annotations.Events {
	before := map[object.Ref]annotations.Events{}
	for _, obj := range objs {
		if ref := object.RefOf(obj.Unstructured); kinds.RunsToEnd(ref.GroupKind()) && ref.Name != "" {
			policy, _ := parse(obj)
			before[ref] |= policy.Hook.Before
		}
	}
	return before
}

// splitHook renames a Job or Pod that runs after the rest if one of its name, or
// the same one, also runs before: one object cannot have two places in the order.
func splitHook(o *Object, before annotations.Events) []*Object {
	if hook := o.Policy.Hook; !kinds.RunsToEnd(o.Kind()) || (hook.Before|before)&hook.After == 0 {
		return []*Object{o}
	}
	pre, post := *o, *o
	pre.Policy.Hook.After, post.Policy.Hook.Before, post.Unstructured = 0, 0, asPostHook(o.Unstructured)
	if !pre.Policy.Hook.Runs() {
		return []*Object{&post}
	}
	return []*Object{&pre, &post}
}

func asPostHook(obj *unstructured.Unstructured) *unstructured.Unstructured {
	post := Editable(obj)
	if name := obj.GetName(); name != "" {
		post.SetName(strings.TrimRight(name[:min(len(name), maxNamePrefix)], "-.") + "-post")
	}
	return post
}

// mergeVariants folds hooks that share a name into one object, since Helm allows
// that for different events.
func mergeVariants(objs []*Object) []*Object {
	first := map[object.Ref]*Object{}
	return lists.Filter(objs, func(o *Object) bool {
		other := first[o.Ref]
		if other == nil || !o.IsHook() || !other.IsHook() {
			first[o.Ref] = o
			return true
		}
		if slices.ContainsFunc(other.forms(), func(form *Object) bool { return form.Policy.Hook.SharesEvent(o.Policy.Hook) }) {
			return true
		}
		other.Variants = append(other.Variants, o)
		return false
	})
}

func (o *Object) forms() []*Object { return append([]*Object{o}, o.Variants...) }

// VariantFor returns the form of a hook that a run calls for.
func (o *Object) VariantFor(event annotations.Events) (*Object, error) {
	due := lists.Filter(o.forms(), func(form *Object) bool { return form.Policy.Hook.Events()&event != 0 })
	if len(due) == 0 {
		return o, nil
	}
	slices.SortStableFunc(due, func(a, b *Object) int { return cmp.Compare(a.Policy.Hook.After&event, b.Policy.Hook.After&event) })
	if len(due) > 1 && !reflect.DeepEqual(withoutAnnotations(due[0]), withoutAnnotations(due[1])) {
		return o, due[1].Errorf("a different hook of this name, at %s, is part of the same run; rename one", due[0].Origin)
	}
	return due[0], nil
}

func withoutAnnotations(o *Object) *unstructured.Unstructured {
	bare := Editable(o.Unstructured)
	bare.SetAnnotations(nil)
	return bare
}

// IsNameOf reports whether ref may be a name that berth has made up for the object.
func (o *Object) IsNameOf(ref object.Ref) bool {
	const suffix = 5
	own := o.Ref
	if !o.Generated || len(own.Name) != len(ref.Name) {
		return false
	}
	own.Name, ref.Name = own.Name[:len(own.Name)-suffix], ref.Name[:len(ref.Name)-suffix]
	return own == ref
}

// Named returns a copy of an object with a generated name under another name.
func (o *Object) Named(name string) *Object {
	named := *o
	named.Unstructured, named.Ref.Name = Editable(o.Unstructured), name
	named.SetName(name)
	return &named
}
