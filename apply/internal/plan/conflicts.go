package plan

import (
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"berth.dev/berth/apply/internal/adopt"
	"berth.dev/berth/apply/internal/kinds"
	"berth.dev/berth/apply/internal/ownership"
	"berth.dev/berth/apply/internal/snapshot"
	"berth.dev/berth/internal/apierr"
	"berth.dev/berth/internal/fieldset"
)

// ConflictError names the fields of an object that a controller would take back.
type ConflictError struct {
	Contested string
	// Detail is for the caller to fill in.
	Detail string
}

func (e *ConflictError) Error() string {
	return e.Contested + e.Detail + "; take the field out of the input, list it in the annotation berth.dev/ignore, or pass --force-conflicts"
}

// ResolveConflicts revises a step whose write met conflicts. A write asks anew,
// since a controller may have come by after the dry run.
func (p *Plan) ResolveConflicts(s Step, conflicts []apierr.Conflict, v *snapshot.View) (Step, error) {
	if _, sends := adopt.ReplicasPath.Get(s.Body.Object); sends && slices.ContainsFunc(conflicts, isOverScaling) {
		scaled, err := p.isAutoscaled(s, v)
		if err != nil {
			return s, err
		}
		if scaled {
			// It has moved the count since the plan was made.
			s.Body, s.volatile = s.Body.DeepCopy(), true
			return s.edit(adopt.ReplicasPath, nil), nil
		}
	}
	s.Force = true
	return s, p.checkConflicts(s, conflicts)
}

func isOverScaling(c apierr.Conflict) bool {
	return c.Field == ".spec.replicas" && ownership.IsController(c.Manager)
}

func (p *Plan) checkConflicts(s Step, conflicts []apierr.Conflict) error {
	var contested []string
	for _, c := range conflicts {
		// The autoscaler that set the count is gone, or the count would not have been sent.
		formerAutoscaler := isOverScaling(c) && ownership.IsAutoscaler(c.Manager)
		if ownership.IsController(c.Manager) && !formerAutoscaler && (!s.sharesPullSecrets || c.Field != "."+pullSecretsField) {
			contested = append(contested, fmt.Sprintf("%s is managed by %q", c.Field, c.Manager))
		}
	}
	if len(contested) == 0 || p.Options.ForceConflicts {
		return nil
	}
	return &ConflictError{Contested: strings.Join(contested, ", ")}
}

// StrategyToClear returns the field of a workload's update strategy if err is about
// its rollingUpdate block, or "". The server fills that in, and refuses another type
// of strategy beside it. No apply can remove the block, since nobody owns it:
// https://github.com/kubernetes/kubernetes/issues/100151
func (s Step) StrategyToClear(err error) string {
	field := map[schema.GroupKind]string{kinds.Deployment: "strategy", kinds.StatefulSet: "updateStrategy"}[s.Object.Kind()]
	if field == "" || s.Live == nil || !apierrors.IsInvalid(err) || !apierr.Contains(err, "spec."+field+".rollingUpdate: ") {
		return ""
	}
	if _, sets := (fieldset.Path{"spec", field, "rollingUpdate"}).Get(s.Body.Object); sets {
		return ""
	}
	return field
}
