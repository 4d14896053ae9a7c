package plan

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"berth.dev/berth/apply/internal/desired"
	"berth.dev/berth/apply/internal/order"
	"berth.dev/berth/internal/discovery"
	"berth.dev/berth/internal/lists"
	"berth.dev/berth/object"
)

// Bundle is what an instance must know of the others that are applied with it.
type Bundle struct {
	// Wanted names the instance that has an object in its input.
	Wanted map[object.Ref]string
	// Inputs are those of all instances, by name.
	Inputs map[string]*desired.Set
	// FollowsChanges says that an earlier instance is going to change objects, and
	// Redefined holds the kinds whose CRDs those change.
	FollowsChanges bool
	Redefined      map[schema.GroupKind]bool
}

// Dependencies returns, for each instance, the indexes of those that it waits for, directly or not.
func Dependencies(instances []object.Instance) ([][]int, error) {
	direct, indexes := make([][]int, len(instances)), make([]int, len(instances))
	for i, instance := range instances {
		indexes[i] = i
		for _, name := range instance.DependsOn {
			needed := slices.IndexFunc(instances, func(other object.Instance) bool { return other.Name == name })
			if needed < 0 {
				return nil, fmt.Errorf("instance %s depends on %s, which is not among those applied", instance.Name, name)
			}
			direct[i] = append(direct[i], needed)
		}
	}
	sorted, cyclic := order.TopoSort(indexes, func(i int) []int { return direct[i] })
	if len(cyclic) > 0 {
		return nil, errors.New("the instances depend on each other in a cycle")
	}
	all := make([][]int, len(instances))
	for _, i := range sorted {
		for _, needed := range direct[i] {
			all[i] = slices.Compact(slices.Sorted(slices.Values(slices.Concat(all[i], all[needed], []int{needed}))))
		}
	}
	return all, nil
}

// Share returns what the drafts of a bundle have in common, and refuses an object
// that two instances would take from each other.
func Share(drafts ...*Plan) (Bundle, error) {
	shared := Bundle{Wanted: map[object.Ref]string{}, Inputs: map[string]*desired.Set{}}
	var errs []error
	for _, p := range drafts {
		for _, s := range p.Steps {
			// The later of two charts finds the CRD installed, and leaves it in place.
			other := shared.Wanted[s.Ref()]
			if other != "" && s.Object.ChartCRD && !takesTurns(drafts, other, p.Desired.Owner.Name) {
				errs = append(errs, s.Refuse("it is in both the instances %s and %s; make one depend on the other", other, p.Desired.Owner.Name))
			} else if other != "" && !s.Object.ChartCRD && !p.Options.OverwriteOwnership {
				errs = append(errs, s.Refuse("it is in both the instances %s and %s; leave it to one of them", other, p.Desired.Owner.Name))
			}
			shared.Wanted[s.Ref()] = p.Desired.Owner.Name
		}
		shared.Inputs[p.Desired.Owner.Name] = p.Desired
	}
	return shared, errors.Join(errs...)
}

// AddRest takes in the instances that the run leaves out, if the drafts may prune
// an object that has moved to one of those. rest is nil if there are none.
func (b Bundle) AddRest(drafts []*Plan, rest func() ([]object.Instance, error), apis *discovery.APIs) error {
	if rest == nil || !slices.ContainsFunc(drafts, func(p *Plan) bool { return p.Options.Prune && len(p.Obsolete) > 0 }) {
		return nil
	}
	instances, err := rest()
	for _, instance := range instances {
		// No object of a kind that is not served can be pruned.
		set, resolveErr := desired.Resolve(instance, desired.Scope{APIs: apis, Postpones: func(schema.GroupVersionKind) bool { return true }})
		if err = errors.Join(err, resolveErr); err != nil {
			break
		}
		b.Inputs[instance.Name] = set
		for _, o := range set.Objects {
			b.Wanted[o.Ref] = cmp.Or(b.Wanted[o.Ref], instance.Name)
		}
	}
	if err != nil {
		return fmt.Errorf("%w\nbefore it prunes, berth builds the bundle's other instances to see whether they have the object now; correct them, or pass --prune=false", err)
	}
	return nil
}

// In returns the draft as part of a bundle in which it follows the earlier drafts.
func (p *Plan) In(shared Bundle, earlier []*Plan) *Plan {
	member := *p
	member.Bundle = Bundle{Wanted: shared.Wanted, Inputs: shared.Inputs, Redefined: map[schema.GroupKind]bool{}}
	for _, other := range earlier {
		member.Bundle.FollowsChanges = member.Bundle.FollowsChanges || other.ChangesObjects()
		maps.Copy(member.Bundle.Redefined, other.Redefined())
	}
	return &member
}

// CheckPostponed refuses the kinds that no earlier instance can install. Only a
// whole group that neither the cluster nor the bundle has may come from an operator.
func (p *Plan) CheckPostponed(apis *discovery.APIs, all []*Plan) error {
	if len(p.Desired.Postponed) == 0 {
		return nil
	}
	defined := map[schema.GroupVersionKind]discovery.Resource{}
	for _, other := range all {
		maps.Copy(defined, other.Desired.Defined)
	}
	known := slices.AppendSeq(apis.Kinds(), maps.Keys(defined))
	return errors.Join(lists.Map(p.Desired.Postponed, func(o *desired.Object) error {
		kind := o.GroupVersionKind()
		if !p.Bundle.FollowsChanges {
			return desired.UnknownKind(o.Object, apis, p.Desired.Defined)
		}
		if slices.Contains(known, kind) || !slices.ContainsFunc(known, func(other schema.GroupVersionKind) bool { return other.Group == kind.Group }) {
			return nil
		}
		return desired.UnknownKind(o.Object, apis, defined)
	})...)
}
