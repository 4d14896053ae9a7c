package desired

import (
	"errors"
	"slices"

	"berth.dev/berth/apply/internal/annotations"
	"berth.dev/berth/apply/internal/kinds"
	"berth.dev/berth/internal/discovery"
	"berth.dev/berth/internal/lists"
	"berth.dev/berth/object"
)

// mergeChartObjects leaves one object for each name that Helm lets a chart use
// twice: a CRD that several crds directories hold, and a hook that stands in for
// a regular object until that exists.
func mergeChartObjects(objs []*Object) []*Object {
	regular := map[object.Ref]*Object{}
	for _, o := range slices.Backward(objs) {
		if !o.IsHook() {
			regular[o.Ref] = o
		}
	}
	return lists.Filter(objs, func(o *Object) bool {
		first := regular[o.Ref]
		switch {
		case first == nil || first == o:
			return true
		case o.IsHook() && !kinds.RunsToEnd(o.Kind()):
			first.Namesakes = append(first.Namesakes, o.Policy.Hook)
			return false
		}
		return !o.ChartCRD
	})
}

// Hooks returns the hooks that a command runs, as the input of an install that
// has nothing but pre-install hooks.
func Hooks(instance object.Instance, apis *discovery.APIs, command annotations.Command) (*Set, error) {
	r := NewResolver(instance, Scope{APIs: apis})
	set := &Set{Instance: object.Instance{Name: instance.Name, Namespace: instance.Namespace}, Owner: r.owner}
	regular := map[object.Ref]bool{}
	var errs []error
	for _, obj := range instance.Objects {
		o, known, err := r.locate(obj)
		switch hook := &o.Policy.Hook; {
		case !hook.Is:
			regular[o.Ref] = true
		case hook.Commands&command == 0 || o.Policy.Skip:
		case !known:
			errs = append(errs, UnknownKind(obj, apis, nil))
		default:
			hook.Before, hook.During, hook.After = annotations.Install, 0, 0
			errs, set.Objects = append(errs, err, r.complete(o)), append(set.Objects, o)
		}
	}
	// Until the instance is deleted, a regular object serves for a hook of its name.
	set.Objects = lists.Filter(set.Objects, func(o *Object) bool { return !regular[o.Ref] || command == annotations.PostDelete })
	return set, errors.Join(errs...)
}
