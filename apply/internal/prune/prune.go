// Package prune decides what is deleted. [Decide] is the only place that does, for
// a prune, a rollback, a hook's delete policy and berth delete alike. Package
// remove carries its decisions out.
package prune

import (
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"berth.dev/berth/apply/internal/desired"
	"berth.dev/berth/apply/internal/outcome"
	"berth.dev/berth/apply/internal/ownership"
	"berth.dev/berth/apply/internal/snapshot"
	"berth.dev/berth/apply/result"
	"berth.dev/berth/internal/lists"
	"berth.dev/berth/inventory"
	"berth.dev/berth/object"
)

// Request asks what is to become of objects that are no longer wanted.
type Request struct {
	Owner      ownership.Instance
	Candidates []Candidate
	Judges     outcome.Judges

	// Deleting says that the whole instance is being deleted.
	Deleting bool
	// RollbackTo is the revision that a rollback returns to.
	RollbackTo int
	// Disabled keeps everything, and IncludeProtected lets protected kinds go.
	Disabled, IncludeProtected bool
	// Diff has the objects read whole, so that they can be shown.
	Diff bool

	// Input is what the instance goes on having, and InputUIDs the UIDs of those objects.
	Input     map[object.Ref]*desired.Object
	InputUIDs map[types.UID]bool
	// Wanted names the instance of the bundle that has an object in its input.
	Wanted    map[object.Ref]string
	Referrers Referrers

	// CheckOwned looks for what a deletion would take along, and CheckUsers for pods
	// that still use an object. Both cost lists, and hold only for the moment.
	CheckOwned, CheckUsers bool
	// Unsettled names a workload of the input that may still have old pods.
	Unsettled string
}

// Candidate is an object that has left the input.
type Candidate struct {
	Entry inventory.Entry
	// GivenUp says that it is the old app's, and that the input stands for all of that.
	GivenUp bool
	// Joining says that it gets the instance's labels before anything is deleted.
	Joining bool
}

// Verdict is what is to become of a candidate.
type Verdict int

// The verdicts. Only an object that is kept stays in the inventory.
const (
	Delete Verdict = iota
	Keep
	// Release takes the instance's labels off the object, which stays.
	Release
	// Forget leaves alone an object that is not the instance's.
	Forget
	// Gone is an object that is proven not to exist.
	Gone
)

// Decision is the verdict on one candidate.
type Decision struct {
	Candidate
	// Object is the very version that was checked. No other may be deleted.
	snapshot.Object

	Verdict Verdict
	Reason  string
	// Next is a command that deletes a kept object.
	Next []string
	// Blocked says that the object is kept although it should go.
	Blocked bool
}

// Decisions are in the order of the candidates.
type Decisions struct {
	All   []Decision
	Notes []string
}

// Decide gives the verdict on each candidate.
func Decide(r Request, v *snapshot.View) (Decisions, error) {
	all := lists.Map(r.Candidates, func(c Candidate) Decision {
		if r.Diff {
			v.Whole(c.Entry.Ref, c.Entry.Version)
		}
		return Decision{Candidate: c, Object: v.Proven(c.Entry.Ref, c.Entry.Version)}
	})
	decisions := Decisions{All: all}
	if v.Pending() && (!r.Deleting || !r.CheckOwned) {
		return decisions, snapshot.ErrPending
	}
	for i := range all {
		all[i].Verdict, all[i].Reason = r.judge(&all[i])
	}
	var errs []error
	if r.CheckOwned {
		// A delete asks for the PVCs together with its objects, which saves a round trip.
		owned, err := findOwnedPVCs(decisions.scopes(), v)
		if v.Pending() {
			return decisions, snapshot.ErrPending
		}
		errs = append(errs, err, r.retainForOthers(decisions.deleted(), v))
		decisions.Notes = r.retainPVCOwners(decisions.deleted(), owned)
	}
	if r.CheckUsers {
		errs = append(errs, r.retainUsed(decisions.deleted(), v))
	}
	r.retainNamespacesAndCRDs(all)
	return decisions, errors.Join(errs...)
}

func (d Decisions) deleted() []*Decision {
	var deleted []*Decision
	for i := range d.All {
		if d.All[i].Verdict == Delete {
			deleted = append(deleted, &d.All[i])
		}
	}
	return deleted
}

// Any reports whether a decision has one of the verdicts.
func (d Decisions) Any(verdicts ...Verdict) bool {
	return slices.ContainsFunc(d.All, func(one Decision) bool { return slices.Contains(verdicts, one.Verdict) })
}

func (d *Decision) keep(reason string) { d.Verdict, d.Reason = Keep, reason }

// Row reports a decision as if it had been carried out.
func (d Decision) Row(withDiff bool) *outcome.Row {
	row := &outcome.Row{Ref: d.Entry.Ref, APIVersion: d.Resource.APIVersion(), Entry: d.Entry, Action: result.Pruned, Note: d.Reason}
	row.Verdict.Next = d.Next
	switch d.Verdict {
	case Delete:
		if withDiff {
			row.Diff = outcome.Diff(d.Live, nil)
		}
	case Keep:
		row.Action = result.Kept
	case Release:
		row.Action = result.Skipped
	case Forget:
		row.Action, row.Leaves = result.Skipped, true
	case Gone:
		// It was never created, or was cleaned up after it had run.
		row.Leaves, row.Hidden = true, d.Entry.UID == "" || d.Entry.Hook || d.Entry.Completed || d.Entry.Done
	}
	return row
}
