package plan

import (
	"errors"
	"maps"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"berth.dev/berth/apply/internal/kinds"
	"berth.dev/berth/apply/internal/order"
	"berth.dev/berth/apply/internal/snapshot"
	"berth.dev/berth/internal/apierr"
	"berth.dev/berth/object"
)

// Validator knows which of the server's refusals this run's own changes may remove.
// Those steps are validated only when their turn comes. It is safe for concurrent use.
type Validator struct {
	plan    *Plan
	changed map[object.Ref]bool
	// redefined are the kinds whose CRDs change.
	redefined map[schema.GroupKind]bool
	// firstStage is the earliest stage with a change.
	firstStage order.Stage
	// admission says that the run changes what the server accepts, and
	// webhookBackend that it changes the backend of a webhook that it holds.
	admission, webhookBackend bool
}

// Validator returns the validator of a draft's steps.
func (p *Plan) Validator() *Validator {
	val := &Validator{plan: p, changed: map[object.Ref]bool{}, redefined: p.Redefined()}
	maps.Copy(val.redefined, p.Bundle.Redefined)
	for i, s := range p.Steps {
		if !s.Action.Changes() {
			continue
		}
		if stage := p.Graph.Nodes[i].Stage; len(val.changed) == 0 || stage.Compare(val.firstStage) < 0 {
			val.firstStage = stage
		}
		val.changed[s.Ref()], val.admission = true, val.admission || kinds.GovernsAdmission(s.Object.Kind())
	}
	val.webhookBackend = slices.ContainsFunc(p.Graph.Nodes[:len(p.Steps)], func(n *order.Node) bool {
		kind := n.Object.Kind()
		return (kinds.IsWebhookConfiguration(kind) || kind == kinds.CRD) && n.RestsOn(func(ref object.Ref) bool { return val.changed[ref] })
	})
	return val
}

// Redefined returns the kinds whose CRDs the run changes.
func (p *Plan) Redefined() map[schema.GroupKind]bool {
	redefined := map[schema.GroupKind]bool{}
	for _, s := range p.Steps {
		if s.Object.Kind() == kinds.CRD && s.Action.Changes() {
			redefined[kinds.DefinedBy(s.Object.Unstructured)] = true
		}
	}
	return redefined
}

// reasonToDefer returns why a refusal may be gone by the step's turn, or "" if it stands.
func (val *Validator) reasonToDefer(s Step, err error) string {
	if errors.Is(err, snapshot.ErrPending) || IsRefusal(err) || errors.As(err, new(*ConflictError)) || apierr.IsAccessDenial(err) || apierr.IsOutage(err) {
		return ""
	}
	p, node := val.plan, val.plan.Graph.ByRef[s.Ref()]
	circumstantial := apierr.IsAdmissionDenial(err) || apierr.IsWebhookDown(err) || apierrors.IsNotFound(err)
	switch {
	case val.redefined[s.Object.Kind()]:
		return "this run changes its CRD"
	case p.Bundle.FollowsChanges && circumstantial:
		return "an earlier instance of the bundle changes the cluster"
	case p.Options.PruneFirst && p.Options.Prune && len(p.Obsolete) > 0 && (apierr.IsAllocated(err) || apierr.IsAdmissionDenial(err)):
		return "what is in its way is pruned first"
	case !circumstantial || apierr.IsMissingNamespace(err):
		return ""
	case val.admission, val.webhookBackend && apierr.IsWebhookDown(err):
		return "this run changes what the server admits"
	case val.firstStage.Compare(node.Stage) < 0:
		return "this run changes an earlier wave"
	}
	for _, edge := range node.Needs {
		if needed := edge.On.Object; needed != nil && val.changed[needed.Ref] && (edge.Declared || isCausedBy(err, needed.Ref)) {
			return "this run changes " + needed.Ref.String()
		}
	}
	return ""
}

// isCausedBy reports whether a refusal may come from the lack of an object, or from its old form.
func isCausedBy(err error, needed object.Ref) bool {
	if needed.Group == kinds.RBACGroup && apierr.Contains(err, "attempting to grant") || needed.GroupKind() == kinds.Namespace && apierr.Contains(err, "violates PodSecurity") {
		return true
	}
	return apierr.Contains(err, needed.Name) && apierr.Contains(errors.New(strings.ToLower(err.Error())), "not found", "was found", "not exist", "doesn't exist", "missing")
}
