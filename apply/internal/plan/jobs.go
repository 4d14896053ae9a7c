package plan

import (
	"errors"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"

	"berth.dev/berth/apply/internal/kinds"
	"berth.dev/berth/apply/internal/outcome"
	"berth.dev/berth/apply/internal/snapshot"
	"berth.dev/berth/apply/result"
	"berth.dev/berth/health"
	"berth.dev/berth/internal/fieldset"
	"berth.dev/berth/internal/lists"
	"berth.dev/berth/inventory"
)

// isWork reports whether an object does something once, as opposed to keeping something running.
func isWork(obj *unstructured.Unstructured) bool {
	switch kind := obj.GroupVersionKind().GroupKind(); kind {
	case kinds.Job:
		suspended, _, _ := unstructured.NestedBool(obj.Object, "spec", "suspend")
		return !suspended
	case kinds.Pod:
		return slices.Contains([]string{"Never", "OnFailure"}, fieldset.Text(obj, "spec", "restartPolicy"))
	default:
		return health.HasOneChance(kind)
	}
}

func hasTTL(s Step) bool {
	_, has := fieldset.Path{"spec", "ttlSecondsAfterFinished"}.Get(s.Object.Object.Object)
	return has && s.Object.Kind() == kinds.Job
}

// doneWork returns the row of a Job or the like that must not be run again, or nil.
func (p *Plan) doneWork(s Step) *outcome.Row {
	if !isWork(s.Object.Unstructured) || s.sameInput() && !s.Entry.Done && (s.Live != nil || s.Entry.Completed) {
		return nil
	}
	row, target := s.Row(), p.Record.Revision(p.RollbackTo)
	switch {
	case s.Entry.Done && s.sameInput(), !s.Object.Generated && p.isCurrentWork(s):
	case target == nil || !target.Outcome.Passed():
		return nil
	case target.Outcome == inventory.Ready || target.Baseline || p.hasEverCompleted(s):
	case hasTTL(s):
		row.SetVerdict(health.Unverified, "OutcomeUnknown", unknownOutcome)
	default:
		return nil
	}
	row.Action, row.Note, row.Leaves = result.Skipped, "it has run already, and is not run again", s.Object.Generated
	if row.Entry.Done, row.Entry.Desired, row.Entry.Fields = true, s.Object.Hash, ""; s.Live != nil {
		row.Entry.UID = s.Live.GetUID()
	}
	return row
}

// isCurrentWork reports whether a Job has completed, and no apply without it has passed since.
func (p *Plan) isCurrentWork(s Step) bool {
	for _, r := range slices.Backward(p.Record.Revisions) {
		if slices.Contains(r.Completed, s.Object.Hash) {
			return true
		}
		// A rollback hook may have undone the work.
		if r.RanHooks || r.Outcome.Passed() && r.RollbackTo == 0 {
			break
		}
	}
	return s.Entry.Completed && s.sameInput()
}

// hasCompleted reports whether a hook has completed for this input, with no other
// input deployed since but by a rollback.
func (p *Plan) hasCompleted(s Step) bool {
	if s.Entry.Completed && s.sameInput() && p.wasCutShort() {
		return true
	}
	hook, rolledBack := s.Object.Policy.Hook, false
	for _, r := range slices.Backward(p.Record.Revisions) {
		switch {
		case r.Digest == p.Desired.Digest && r.RollbackTo == p.RollbackTo:
			// A rollback undoes what a post hook did, and after an upgrade that passed comes a new one.
			if rolledBack && (hook.After != 0 || r.Outcome.Passed()) {
				return false
			}
			if slices.Contains(r.Completed, s.Object.Hash) {
				return true
			}
		case r.RollbackTo == 0 || r.RanHooks || p.RollbackTo != 0:
			// A rollback hook may have undone the work.
			return false
		default:
			rolledBack = true
		}
	}
	return false
}

func (p *Plan) hasEverCompleted(s Step) bool {
	return slices.ContainsFunc(p.Record.Revisions, func(r inventory.Revision) bool { return slices.Contains(r.Completed, s.Object.Hash) })
}

// CompletedWork returns the hashes of the input's Jobs and Pods that have completed, given the rows of the steps.
func (p *Plan) CompletedWork(rows []*outcome.Row) []string {
	completed := lists.Filter(rows, func(r *outcome.Row) bool {
		return kinds.RunsToEnd(r.Ref.GroupKind()) && !r.Entry.Stale && r.Entry.Desired != "" &&
			(r.Entry.Completed && r.Verdict.State == health.Ready || r.Live != nil && fieldset.Text(r.Live, "status", "phase") == "Succeeded")
	})
	for i, r := range p.Dormant {
		if r.Entry.Done && !r.Leaves && r.Verdict.State == "" {
			completed = append(completed, &p.Dormant[i])
		}
	}
	return lists.Map(completed, func(r *outcome.Row) string { return r.Entry.Desired })
}

const unknownOutcome = "its TTL removed it before its end was seen, so its outcome is unknown"

// findEndedJobs finds out about the Jobs whose end no run has seen.
func (p *Plan) findEndedJobs(v *snapshot.View) error {
	for _, entry := range p.Record.Contents.Entries {
		if entry.GroupKind() != kinds.Job || entry.Desired == "" || entry.Hook || entry.Completed || entry.Done {
			continue
		}
		if live := v.Listed(entry.Ref, entry.Version).Live; live != nil && live.GetUID() == entry.UID && p.Judges.BuiltIn.Judge(live).State == health.Ready {
			p.completedUnwatched = append(p.completedUnwatched, entry.Desired)
		}
	}
	var errs []error
	for i, s := range p.Steps {
		if hasTTL(s) && s.Live == nil && !s.Entry.Completed && !s.Entry.Done && (s.sameInput() || s.recorded.Name != "" && s.Entry.Desired == "" && p.wasCutShort()) {
			errs = append(errs, p.readEvents(&p.Steps[i], v))
		}
	}
	return errors.Join(errs...)
}

// readEvents tells how a Job ended that its TTL has removed.
func (p *Plan) readEvents(s *Step, v *snapshot.View) error {
	selector := fields.Set{"involvedObject.kind": kinds.Job.Kind, "involvedObject.name": s.Ref().Name}
	events, err := v.List(snapshot.Query{Kind: kinds.Event, Namespace: s.Ref().Namespace, Fields: selector.String()})
	if err != nil && !apierrors.IsForbidden(err) {
		return err
	}
	seen := false
	for _, event := range events {
		uid := types.UID(fieldset.Text(event, "involvedObject", "uid"))
		if s.sameInput() && uid != s.Entry.UID || !s.sameInput() && !p.isUnconfirmedWrite(*s, uid, event.GetCreationTimestamp().Time) {
			continue
		}
		if seen = true; fieldset.Text(event, "reason") == "Completed" {
			s.Entry.UID, s.Entry.Desired, s.Entry.Completed = uid, s.Object.Hash, true
		}
	}
	// Events last an hour. With none left, a Job that a passing run began is not run again.
	if !seen && s.sameInput() && !s.Object.IsHook() && p.Record.Latest().Outcome.Passed() {
		s.Unverifiable = unknownOutcome
	}
	return nil
}
