package plan

import (
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"berth.dev/berth/apply/internal/kinds"
	"berth.dev/berth/apply/internal/outcome"
	"berth.dev/berth/apply/internal/prune"
	"berth.dev/berth/apply/internal/restart"
	"berth.dev/berth/apply/internal/snapshot"
	"berth.dev/berth/health"
	"berth.dev/berth/internal/lists"
	"berth.dev/berth/internal/nearest"
	"berth.dev/berth/inventory"
	"berth.dev/berth/object"
)

// trackBackends notes the Services that the change cuts off from a workload, so that
// the gate fails them, on a retry too. A dry run warns of them.
func (p *Plan) trackBackends() {
	if !p.ChangesObjects() || !slices.ContainsFunc(p.Steps, func(s Step) bool { return s.Object.Kind() == kinds.Service }) {
		return
	}
	live := lists.Filter(lists.Map(p.Steps, func(s Step) *unstructured.Unstructured { return s.Live }), func(obj *unstructured.Unstructured) bool { return obj != nil })
	if len(live) == 0 && !p.Options.DryRun {
		return
	}
	for _, d := range lists.Filter(p.Removals.All, func(d prune.Decision) bool { return d.Live != nil }) {
		live = append(live, d.Live)
	}
	before, input := health.NewIndex(live), p.Index()
	for i := range p.Steps {
		s := &p.Steps[i]
		if lost := health.LostBackends(s.Ref(), before, input); lost != nil {
			s.Entry.LostBackends = new(inventory.Backends(*lost))
		}
		if p.Options.DryRun {
			s.Warnings = slices.Concat(s.Warnings, health.TrafficWarnings(s.Object.Unstructured, input, (*health.Backends)(s.Entry.LostBackends)))
		}
	}
}

// Index returns the objects of the run, as the gate looks them up.
func (p *Plan) Index() *health.Index {
	return health.NewIndex(lists.Map(p.Steps, func(s Step) *unstructured.Unstructured { return s.Object.Unstructured }))
}

// warnOfMissingReferences has a dry run name what a changed object needs and will not find.
// It is no refusal, since an operator may yet create it.
func (p *Plan) warnOfMissingReferences(v *snapshot.View) {
	for i, s := range p.Steps {
		if !p.Options.DryRun || !s.Action.Changes() {
			continue
		}
		for _, reference := range object.References(s.Object.Unstructured) {
			if problem := p.problemWith(reference, v); problem != "" && !slices.Contains(p.Steps[i].Warnings, problem) {
				p.Steps[i].Warnings = append(slices.Clip(p.Steps[i].Warnings), problem)
			}
		}
	}
}

func (p *Plan) problemWith(reference object.Reference, v *snapshot.View) string {
	ref := reference.Ref
	name := ref.Kind + "/" + ref.Name
	if reference.Optional || p.Bundle.FollowsChanges || ref.GroupKind() == kinds.ServiceAccount && ref.Name == "default" {
		return ""
	}
	var values restart.Values
	if node := p.Graph.ByRef[ref]; node != nil {
		if values = restart.ValuesOf(node.Object.Unstructured); len(values) == 0 {
			// Something else fills it in.
			return ""
		}
	} else {
		live, err := v.Get(ref, "")
		if err != nil || p.Bundle.Wanted[ref] != "" || slices.ContainsFunc(p.Dormant, func(r outcome.Row) bool { return r.Ref == ref }) {
			return ""
		}
		if values = restart.ValuesOf(live); live == nil {
			return "it needs " + name + ", which is neither in the input nor in the cluster"
		}
	}
	if _, has := values[reference.Key]; !has && reference.Key != "" {
		return fmt.Sprintf("it needs the key %q, which %s lacks%s", reference.Key, name, nearest.Hint(reference.Key, slices.Collect(maps.Keys(values))))
	}
	return ""
}
