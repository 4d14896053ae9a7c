package plan

import (
	"errors"
	"slices"

	"berth.dev/berth/apply/internal/desired"
	"berth.dev/berth/apply/internal/kinds"
	"berth.dev/berth/apply/internal/order"
	"berth.dev/berth/apply/internal/outcome"
	"berth.dev/berth/apply/internal/snapshot"
	"berth.dev/berth/apply/result"
	"berth.dev/berth/internal/lists"
	"berth.dev/berth/inventory"
	"berth.dev/berth/object"
)

// CheckCycles refuses an input that a first install could not put in order. A
// dependency that is not found is left to the run, which knows scopes and the namespace.
func CheckCycles(set *desired.Set) error {
	judges, err := outcome.NewJudges(nil)
	if err != nil {
		return err
	}
	p := &Plan{Input: Input{Desired: set, Record: &inventory.Record{}, Judges: judges}}
	p.matchInventory()
	if err = p.schedule(); err == nil {
		_, err = order.Build(p.nodes(), desired.Index(set.Objects))
	}
	if errors.Is(err, order.ErrCycle) {
		return err
	}
	return nil
}

func (p *Plan) nodes() []*order.Node {
	return lists.Map(p.Steps, func(s Step) *order.Node { return &order.Node{Object: s.Object, Stage: s.stage} })
}

// checkDeadlocks refuses a workload whose pods need something that is written only once they are ready.
func (p *Plan) checkDeadlocks(v *snapshot.View) error {
	var errs []error
	for _, s := range p.Steps {
		node := p.Graph.ByRef[s.Ref()]
		if len(node.AwaitedBy[order.Ready]) == 0 || !s.Action.Changes() || s.Entry.NoWait || s.Ref().Kind == "CronJob" || !s.startsPods(s.Body) {
			continue
		}
		for _, reference := range object.References(s.Body) {
			needed := p.Graph.ByRef[reference.Ref]
			if needed == nil || reference.Optional || node.Follows(reference.Ref) || !needed.AwaitsReadiness(node) {
				continue
			}
			if lacks := p.lackOf(reference, v); lacks != "" {
				errs = append(errs, s.Refuse("its pods need %s, which is written only after this object is ready; move %s/%s to the same wave or an earlier one, or change the hook or depends-on that orders them",
					lacks, reference.Kind, reference.Name))
				break
			}
		}
	}
	if v.Pending() {
		return snapshot.ErrPending
	}
	return errors.Join(errs...)
}

// lackOf names what a pod cannot start without and the run has yet to write, or returns "".
func (p *Plan) lackOf(reference object.Reference, v *snapshot.View) string {
	source := p.Steps[slices.IndexFunc(p.Steps, func(s Step) bool { return s.Ref() == reference.Ref })]
	kind, name := reference.GroupKind(), reference.Kind+"/"+reference.Name
	switch {
	case kind.Group != "", kind == kinds.Service, kind == kinds.ServiceAccount && reference.Name == "default":
	case source.Action == result.Created:
		return name
	case source.Action.Changes() && reference.Key != "":
		change := p.changeOf(source, v)
		_, had := change.before[reference.Key]
		if _, has := change.after[reference.Key]; has && !had {
			return "the key " + reference.Key + " of " + name
		}
	}
	return ""
}
