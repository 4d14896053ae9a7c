package plan

import (
	"cmp"
	"slices"
	"strings"

	"berth.dev/berth/apply/internal/adopt"
	"berth.dev/berth/apply/internal/annotations"
	"berth.dev/berth/apply/internal/kinds"
	"berth.dev/berth/apply/internal/outcome"
	"berth.dev/berth/apply/internal/restart"
	"berth.dev/berth/apply/result"
	"berth.dev/berth/internal/diff"
	"berth.dev/berth/internal/fieldset"
	"berth.dev/berth/internal/lists"
	"berth.dev/berth/inventory"
	"berth.dev/berth/object"
)

// Restart is how a workload's pods come to see a changed ConfigMap or Secret.
type Restart struct {
	// ByReloader says that berth only waits for the restart.
	ByReloader bool
	// Only says that nothing else about the workload changes.
	Only bool
	// Late says that a source is written after the workload, so the restart follows the rollout.
	Late bool
	// Returns says that the new pod template may be that of pods which still run, so writing it is no restart.
	Returns bool
}

// oldConfig returns what the inventory knows of pods that this step would leave running, or nil.
func (s Step) oldConfig() *inventory.OldConfig {
	if old := s.Entry.OldConfig; old != nil && s.Live != nil && (old.Template == s.newTemplate || old.Template == restart.TemplateHash(s.Live)) {
		return old
	}
	return nil
}

// withRestart decides what becomes of a workload's running pods. The entry remembers
// what they have read until they are rolled, so that a run which is killed owes the
// restart to the next, and one that never wrote the change owes none.
func (p *Plan) withRestart(s Step, changes []configChange) Step {
	if !s.keepsPods() {
		s.Entry.OldConfig = nil
		return s
	}
	was := s.oldConfig()
	returns := was != nil && was.Template == s.newTemplate
	old := &inventory.OldConfig{Template: restart.TemplateHash(s.Live), Values: map[string]string{}}
	var rolled, held []configChange
	for _, c := range changes {
		before, wanted := s.valuesOf(c)
		inPods := before
		if was != nil {
			inPods = cmp.Or(was.Values[c.name()], before)
		}
		// While the source has other values, a pod may have started with those.
		holdsBack := s.holdsBack(c.step.Ref())
		if inPods == wanted && (before == wanted || holdsBack || returns) {
			continue
		}
		if old.Values[c.name()] = inPods; holdsBack {
			held = append(held, c)
		} else {
			rolled = append(rolled, c)
		}
	}
	if len(old.Values) == 0 {
		if was != nil {
			s.Entry.OldConfig = nil
		}
		return s
	}
	late := slices.ContainsFunc(rolled, func(c configChange) bool {
		return c.step.Action.Changes() && !p.Graph.ByRef[s.Ref()].Follows(c.step.Ref())
	})
	mayReturn := returns || s.newTemplate != "" && s.Entry.OldConfig == nil && restart.IsMidRollout(s.Live)
	if s.newTemplate != "" && !late && !returns && (!mayReturn || len(rolled) == 0) {
		// The new template rolls them. Until that has passed, a later input could return to the old pods.
		s.Entry.OldConfig = cmp.Or(s.Entry.OldConfig, old)
		return s
	}
	if old.Template = cmp.Or(s.newTemplate, old.Template); len(rolled) == 0 {
		return p.withOldPods(s, old, held)
	}
	s.Entry.OldConfig, s.Restart = old, &Restart{Only: !s.Action.Changes(), Late: late, Returns: mayReturn}
	return p.noteRestart(s, rolled)
}

func (c configChange) name() string { return c.step.Ref().Kind + "/" + c.step.Ref().Name }

func namesOf(changes []configChange) string {
	return strings.Join(lists.Map(changes, configChange.name), ", ")
}

// noteRestart says who restarts the pods, and why.
func (p *Plan) noteRestart(s Step, rolled []configChange) Step {
	why, replaces := "restarts pods: ", diff.ReplacesPods(s.Body)
	if why += namesOf(rolled) + " changed"; !replaces {
		why = "its pods get the new values of " + namesOf(rolled) + " when it is resumed or they are deleted"
	}
	// Reloader reacts to updates only.
	s.Restart.ByReloader = !slices.ContainsFunc(rolled, func(c configChange) bool {
		return c.step.Action == result.Created || c.step.Action == result.Recreated || !restart.LeftToReloader(s.Live, c.step.Object.Unstructured)
	})
	if s.Restart.ByReloader {
		s.Entry.OldConfig.Reason = "its pods hold the old values of " + namesOf(rolled) + ", since Reloader has not restarted them"
		if !slices.ContainsFunc(rolled, func(c configChange) bool { return c.step.Action.Changes() }) {
			// An earlier run has given it its time.
			s.Restart = nil
		} else if replaces {
			s.Note = "Reloader " + why
		}
		return s
	}
	if s.Note = why; s.Restart.Only {
		s.Action = result.Configured
	}
	if p.Options.Diff {
		s.Diff = &result.Diff{Unified: cmp.Or(s.Diff, &result.Diff{}).Unified, RestartsPods: replaces}
	}
	return s
}

// withOldPods says why a workload's pods are left with the old values.
func (p *Plan) withOldPods(s Step, old *inventory.OldConfig, held []configChange) Step {
	holds := "its pods hold the old values of " + namesOf(held)
	if s.Entry.OldConfig = nil; s.Object.Policy.Restart == annotations.RestartNever {
		return s.warn("%s, since it is marked berth.dev/restart: disabled", holds)
	}
	old.Reason = holds + ": a database may read its password only once, so a Secret restarts a StatefulSet with PVCs only with berth.dev/restart: enabled"
	if s.Entry.OldConfig = old; p.Options.DryRun {
		return s.warn("%s", old.Reason)
	}
	return s
}

// keepsPods reports whether the step's object is a workload whose present pods outlive the step.
func (s Step) keepsPods() bool {
	if kind := s.Object.Kind(); s.Live == nil || kind != kinds.Deployment && kind != kinds.StatefulSet && kind != kinds.DaemonSet {
		return false
	}
	before, _ := adopt.ReplicasPath.Get(s.Live.Object)
	after, _ := adopt.ReplicasPath.Get(s.Body.Object)
	return before != int64(0) && (after != int64(0) || !s.Action.Changes()) && (s.Action != result.Recreated || s.OrphansPods())
}

// valuesOf returns hashes of what the workload's pods read of a source before the run and after.
func (s Step) valuesOf(c configChange) (before, after string) {
	usage := restart.UsageOf(s.Object.Unstructured, c.step.Ref(), c.immutable)
	usage.AllKeys = usage.AllKeys || s.Object.Policy.Restart == annotations.RestartAlways
	before, after = usage.Hash(c.before), usage.Hash(c.after)
	if recorded := c.step.recorded; c.step.Live == nil && (recorded.Desired == c.step.Object.Hash || recorded.UID == "" && !usage.Optional) {
		// It comes back as it was, or no pod could start without it.
		before = after
	}
	return before, after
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
		next := Step{Object: s.Object, Action: result.Unchanged, Live: cmp.Or(rows[i].Live, s.Live), Entry: rows[i].Entry, Body: s.Body, Unverifiable: s.Unverifiable, volatile: s.volatile}
		if s.Restart != nil && s.Restart.Late {
			next.Restart = &Restart{ByReloader: s.Restart.ByReloader, Only: true}
		}
		late.Steps[i] = next
	}
	return &late
}
