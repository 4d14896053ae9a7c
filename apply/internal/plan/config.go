package plan

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"berth.dev/berth/apply/internal/adopt"
	"berth.dev/berth/apply/internal/annotations"
	"berth.dev/berth/apply/internal/kinds"
	"berth.dev/berth/apply/internal/outcome"
	"berth.dev/berth/apply/internal/ownership"
	"berth.dev/berth/apply/internal/restart"
	"berth.dev/berth/apply/internal/snapshot"
	"berth.dev/berth/apply/result"
	"berth.dev/berth/internal/fieldset"
	"berth.dev/berth/internal/nearest"
	"berth.dev/berth/inventory"
	"berth.dev/berth/object"
)

// Restart is how a workload's pods come to see a changed ConfigMap or Secret.
type Restart struct {
	// Sources have values that the running pods would never see.
	Sources []object.Ref
	// ByReloader says that berth only waits for the restart.
	ByReloader bool
	// Only says that nothing else about the workload changes.
	Only bool
	// Late says that a source is written after the workload, so the restart follows the rollout.
	Late bool
}

// configChange is a ConfigMap or Secret of the input, before the run and after.
type configChange struct {
	step          Step
	before, after restart.Values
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
		owed = owed || s.Entry.OldConfig != nil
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
			if inInput && (source.Action.Changes() || s.Entry.OldConfig != nil) && !slices.ContainsFunc(changes, func(c configChange) bool { return c.step.Ref() == reference.Ref }) {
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
		for _, key := range restart.UsageOf(s.Object.Unstructured, c.step.Ref()).Required {
			_, had := c.before[key]
			if _, has := c.after[key]; had && !has {
				return c.step.Refuse("the key %q would be removed, and the pods of %s/%s cannot start without it%s; keep the key, or change the workload too",
					key, s.Ref().Kind, s.Ref().Name, nearest.Hint(key, slices.Collect(maps.Keys(c.after))))
			}
		}
	}
	return nil
}

// withRestart decides what becomes of a workload's running pods. The entry remembers
// what they have read until they are rolled, so that a run which is killed owes the
// restart to the next, and one that never wrote the change owes none.
func (p *Plan) withRestart(s Step, changes []configChange) Step {
	was := s.Entry.OldConfig
	if s.Entry.OldConfig = nil; !s.keepsPods() {
		return s
	}
	old := &inventory.OldConfig{Template: restart.TemplateHash(s.Live), Values: map[string]string{}}
	if was == nil || was.Template != old.Template {
		was = &inventory.OldConfig{}
	}
	var (
		rolled, held []string
		next         = Restart{ByReloader: true, Only: !s.Action.Changes()}
	)
	for _, c := range changes {
		source, name := c.step.Ref(), c.step.Ref().Kind+"/"+c.step.Ref().Name
		inPods, wanted, changed := s.valuesOf(c)
		if inPods = cmp.Or(was.Values[name], inPods); inPods == wanted && (!changed || s.holdsBack(source)) {
			continue
		}
		if old.Values[name] = inPods; s.holdsBack(source) {
			held = append(held, name)
			continue
		}
		rolled, next.Sources = append(rolled, name), append(next.Sources, source)
		next.ByReloader = next.ByReloader && restart.LeftToReloader(s.Live, c.step.Object.Unstructured)
		next.Late = next.Late || !p.Graph.ByRef[s.Ref()].Follows(source)
	}
	return p.noteRestart(s, old, next, rolled, held)
}

func (p *Plan) noteRestart(s Step, old *inventory.OldConfig, next Restart, rolled, held []string) Step {
	switch {
	case len(rolled) > 0 && s.rollsPods && !next.Late:
		// The restart stays owed until the new template is written.
		s.Entry.OldConfig, s.Restart = old, &Restart{Sources: next.Sources}
	case s.rollsPods && !next.Late, len(rolled)+len(held) == 0:
	case len(rolled) > 0:
		why := "restarts pods: " + strings.Join(rolled, ", ") + " changed"
		if s.Entry.OldConfig, s.Restart = old, &next; next.ByReloader {
			if !slices.ContainsFunc(next.Sources, func(source object.Ref) bool { return p.step(source).Action.Changes() }) {
				// An earlier run has given it its time.
				s.Restart = nil
			}
			s.Note, old.Reason = "Reloader "+why, "its pods hold the old values of "+strings.Join(rolled, ", ")+", since Reloader has not restarted them"
			return s
		}
		if s.Note, s.Action = why, cmp.Or(actionIfChanged(s.Action), result.Configured); p.Options.Diff {
			s.Diff = &result.Diff{Unified: cmp.Or(s.Diff, &result.Diff{}).Unified, RestartsPods: true}
		}
	case s.Object.Policy.Restart == annotations.RestartNever:
		s = s.warn("its pods hold the old values of %s, since it is marked berth.dev/restart: disabled", strings.Join(held, ", "))
	default:
		old.Reason = "its pods hold the old values of " + strings.Join(held, ", ") +
			": a database may read its password only once, so a Secret restarts a StatefulSet with PVCs only with berth.dev/restart: enabled"
		if s.Entry.OldConfig = old; p.Options.DryRun {
			s = s.warn("%s", old.Reason)
		}
	}
	return s
}

func (p *Plan) step(ref object.Ref) Step {
	return p.Steps[slices.IndexFunc(p.Steps, func(s Step) bool { return s.Ref() == ref })]
}

func actionIfChanged(action result.Action) result.Action {
	if action.Changes() {
		return action
	}
	return ""
}

// keepsPods reports whether the step's object is a workload whose present pods outlive the step.
func (s Step) keepsPods() bool {
	kind := s.Object.Kind()
	replicas, _ := adopt.ReplicasPath.Get(cmp.Or(s.Live, s.Object.Unstructured).Object)
	return (kind == kinds.Deployment || kind == kinds.StatefulSet || kind == kinds.DaemonSet) && s.Live != nil && replicas != int64(0) &&
		(s.Action != result.Recreated || s.OrphansPods())
}

// valuesOf returns hashes of what the workload's pods read of a source before the run and after.
func (s Step) valuesOf(c configChange) (before, after string, changed bool) {
	usage := restart.UsageOf(s.Object.Unstructured, c.step.Ref())
	// The kubelet stops watching an object that is immutable.
	immutable := c.step.Live != nil && c.step.Action == result.Recreated
	usage.AllKeys = usage.AllKeys || immutable || s.Object.Policy.Restart == annotations.RestartAlways
	before, after = usage.Hash(c.before), usage.Hash(c.after)
	if recorded := c.step.recorded; c.step.Live == nil && (recorded.Desired == c.step.Object.Hash || recorded.UID == "" && !usage.Optional) {
		// It comes back as it was, or no pod could start without it.
		before = after
	}
	return before, after, before != after
}

// holdsBack reports whether a change of the source must not restart the workload.
func (s Step) holdsBack(source object.Ref) bool {
	if policy := s.Object.Policy.Restart; policy != annotations.RestartIfNeeded {
		return policy == annotations.RestartNever
	}
	_, hasTemplates := fieldset.Path{"spec", "volumeClaimTemplates", "0"}.Get(s.Object.Object.Object)
	hasPVCs := hasTemplates || slices.ContainsFunc(object.References(s.Object.Unstructured), func(r object.Reference) bool { return r.GroupKind() == kinds.PVC })
	return source.GroupKind() == kinds.Secret && s.Object.Kind() == kinds.StatefulSet && hasPVCs
}

// LateRestarts returns the plan for the restarts that had to wait for the rollout, or nil.
// rows are those of the steps once that has passed.
func (p *Plan) LateRestarts(rows []*outcome.Row) *Plan {
	if !slices.ContainsFunc(p.Steps, func(s Step) bool { return s.Restart != nil && s.Restart.Late }) {
		return nil
	}
	late := *p
	late.Steps = slices.Clone(p.Steps)
	for i, s := range p.Steps {
		next := Step{Object: s.Object, Action: result.Unchanged, Live: cmp.Or(rows[i].Live, s.Live), Entry: rows[i].Entry, Body: s.Body, Unverifiable: s.Unverifiable}
		if s.Restart != nil && s.Restart.Late {
			next.Restart = &Restart{Sources: s.Restart.Sources, ByReloader: s.Restart.ByReloader, Only: true}
		}
		late.Steps[i] = next
	}
	return &late
}
