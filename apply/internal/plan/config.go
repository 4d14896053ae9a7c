package plan

import (
	"errors"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"berth.dev/berth/apply/internal/kinds"
	"berth.dev/berth/apply/internal/ownership"
	"berth.dev/berth/apply/internal/restart"
	"berth.dev/berth/apply/internal/snapshot"
	"berth.dev/berth/apply/result"
	"berth.dev/berth/internal/fieldset"
	"berth.dev/berth/internal/nearest"
	"berth.dev/berth/object"
)

// configChange is a ConfigMap or Secret of the input, before the run and after.
type configChange struct {
	step          Step
	before, after restart.Values
	immutable     bool
}

// rollConfiguration makes sure that the workloads run with the ConfigMaps and
// Secrets of the input: it refuses the loss of a key that one needs, and restarts
// those that would never see a change.
func (p *Plan) rollConfiguration(v *snapshot.View) error {
	sources, owed := map[object.Ref]Step{}, false
	for _, s := range p.Steps {
		if kind := s.Object.Kind(); kind == kinds.ConfigMap || kind == kinds.Secret {
			sources[s.Ref()] = s
		}
		owed = owed || s.oldConfig() != nil
	}
	if !owed && !slices.ContainsFunc(slices.Collect(maps.Values(sources)), func(s Step) bool { return s.Action.Changes() }) {
		return nil
	}
	var errs []error
	for i, s := range p.Steps {
		if _, runsPods := object.PodSpec(s.Object.Unstructured); !runsPods || s.Unrestored != nil {
			continue
		}
		var changes []configChange
		for _, reference := range object.References(s.Object.Unstructured) {
			source, inInput := sources[reference.Ref]
			if inInput && (source.Action.Changes() || s.oldConfig() != nil) && !slices.ContainsFunc(changes, func(c configChange) bool { return c.step.Ref() == reference.Ref }) {
				changes = append(changes, p.changeOf(source, v))
			}
		}
		if !v.Pending() {
			errs = append(errs, s.checkKeys(changes))
			p.Steps[i] = p.withRestart(s, changes)
		}
	}
	if v.Pending() {
		return snapshot.ErrPending
	}
	return errors.Join(errs...)
}

func (p *Plan) changeOf(source Step, v *snapshot.View) configChange {
	live := source.Live
	if live != nil {
		live = v.Whole(source.Ref(), source.Entry.Version).Live
	}
	change := configChange{step: source, before: restart.ValuesOf(live), after: restart.ValuesOf(live)}
	if live != nil {
		change.immutable, _, _ = unstructured.NestedBool(live.Object, "immutable")
	}
	if !source.Action.Changes() {
		return change
	}
	if change.after = restart.ValuesOf(source.Body); live == nil || source.Action == result.Recreated {
		return change
	}
	// The keys that others have set stay.
	taken := append(ownership.DeployTools(), ownership.FieldManager)
	ofOthers := fieldset.Extract(live, func(w fieldset.Write) bool {
		return w.Manager != ownership.FieldManager && (!source.Adopts || !slices.Contains(taken, w.Manager))
	})
	change.after = restart.Values(labels.Merge(labels.Set(restart.ValuesOf(ofOthers)), labels.Set(change.after)))
	return change
}

// checkKeys refuses a change that would only show when a pod next starts.
func (s Step) checkKeys(changes []configChange) error {
	if isWork(s.Object.Unstructured) && !s.Action.Changes() {
		return nil
	}
	for _, c := range changes {
		for _, key := range restart.UsageOf(s.Object.Unstructured, c.step.Ref(), c.immutable).Required {
			_, had := c.before[key]
			if _, has := c.after[key]; had && !has {
				return c.step.Refuse("the key %q would be removed, and the pods of %s/%s cannot start without it%s; keep the key, or change the workload too",
					key, s.Ref().Kind, s.Ref().Name, nearest.Hint(key, slices.Collect(maps.Keys(c.after))))
			}
		}
	}
	return nil
}
