package plan

import (
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"berth.dev/berth/apply/internal/adopt"
	"berth.dev/berth/apply/internal/ownership"
	"berth.dev/berth/apply/internal/snapshot"
	"berth.dev/berth/apply/result"
	"berth.dev/berth/internal/apierr"
	"berth.dev/berth/internal/fieldset"
)

// Try has the server try a step's change, and turns it into a recreation if it must.
func (p *Plan) Try(s Step, v *snapshot.View) (Step, snapshot.DryRun, error) {
	s, err := p.withBody(s, v)
	if err != nil {
		return s, snapshot.DryRun{}, err
	}
	if s.Action == result.Recreated {
		return p.tryReplacement(s, s.Object.Policy.Replace, v)
	}
	if held, grown := s.withLiveSizes(1); len(grown) > 0 && s.Action != result.Adopted {
		return p.tryGrowth(s, held, grown, v)
	}
	if s, err = p.aroundPods(s, v); err != nil {
		return s, snapshot.DryRun{}, err
	}
	return p.tryInPlace(s, v)
}

func (p *Plan) tryInPlace(s Step, v *snapshot.View) (_ Step, _ snapshot.DryRun, err error) {
	trial := p.tryApply(s, v)
	if field := s.StrategyToClear(trial.Err); field != "" {
		trial = p.tryWithoutStrategy(s, field, v)
	}
	immutable := apierr.ImmutableFields(trial.Err)
	if s.Action == result.Adopted && len(immutable) == 0 && apierrors.IsInvalid(trial.Err) {
		trial = s.tryAsAdopted(v)
		immutable = apierr.ImmutableFields(trial.Err)
	}
	if trial.Err == nil && s.staysHeadless(trial.Object) {
		immutable = []string{clusterIPPath.Dotted()}
	}
	if len(immutable) > 0 && s.Live != nil {
		if s, err = p.recreate(s, immutable); err != nil {
			return s, trial, err
		}
		if s, err = p.withBody(s, v); err != nil {
			return s, trial, err
		}
		return p.tryReplacement(s, true, v)
	}
	if trial.Err != nil {
		return s, trial, s.explainStoredVersions(trial.Err)
	}
	trial.Object = s.WithKept(trial.Object)
	if s.HandOver != nil {
		// The dry run comes before the handover, and so lets the count fall.
		adopt.ReplicasPath.Set(trial.Object.Object, *s.HandOver)
	}
	if s.Live == nil && !trial.Created {
		return s, trial, nil
	}
	if err := p.CheckLabels(s, trial.Object); err != nil {
		return s, trial, err
	}
	return s, trial, s.checkEffect(trial.Object, v)
}

// tryAsAdopted validates an object without the old tool's fields, which a dry run of the apply still has.
func (s Step) tryAsAdopted(v *snapshot.View) snapshot.DryRun {
	merged, err := adopt.Object{Desired: s.Object, Live: s.Live}.Merged(s.Body)
	if err != nil {
		return snapshot.DryRun{Err: err}
	}
	trial := v.Try(snapshot.Replace, s.Object.Resource, merged)
	if trial.Err == nil {
		// They still name the old tool for fields that the input has too.
		trial.Object.SetManagedFields(nil)
	}
	return trial
}

func (p *Plan) tryApply(s Step, v *snapshot.View) snapshot.DryRun {
	if !s.Force {
		trial := v.Try(snapshot.Apply, s.Object.Resource, s.Body)
		conflicts := apierr.Conflicts(trial.Err)
		if len(conflicts) == 0 || s.Live == nil {
			return trial
		}
		if trial.Err = p.checkConflicts(s, conflicts); trial.Err != nil {
			return trial
		}
	}
	return v.Try(snapshot.ForceApply, s.Object.Resource, s.Body)
}

// tryWithoutStrategy validates the rest of a change whose strategy is written apart.
func (p *Plan) tryWithoutStrategy(s Step, field string, v *snapshot.View) snapshot.DryRun {
	path := fieldset.Path{"spec", field}
	wanted, _ := path.Get(s.Body.Object)
	s.Body = s.Body.DeepCopy()
	// To own the type marks the trial as a change, whatever else differs.
	path.Set(s.Body.Object, map[string]any{"type": "RollingUpdate"})
	trial := p.tryApply(s, v)
	if trial.Err == nil {
		path.Set(trial.Object.Object, wanted)
	}
	return trial
}

// CheckLabels refuses an object that admission has stripped of the instance's labels.
func (p *Plan) CheckLabels(s Step, written *unstructured.Unstructured) error {
	if p.Desired.Owner.Owns(written) {
		return nil
	}
	return s.Refuse("a mutating admission webhook or policy removes or changes its labels %s and %s, by which berth finds it; have that keep them",
		ownership.InstanceLabel, ownership.NamespaceLabel)
}
