package apply

import (
	"time"

	"berth.dev/berth/apply/internal/plan"
	"berth.dev/berth/object"
)

// Options steer an operation. Begin with [DefaultOptions]. An operation ignores those that
// do not bear on it.
type Options struct {
	// Timeout bounds the whole operation. Its outcome is recorded after that.
	Timeout time.Duration
	// Deadline, if set, ends the operation before Timeout does, so that several operations can
	// share one. The rollback after a failure still gets a whole Timeout.
	Deadline time.Time
	// Grace is how long a cause that rarely heals is given before it is final.
	Grace time.Duration
	// Settle is how long a new container with no readiness probe must stay up.
	Settle time.Duration
	// LockTimeout is how long to wait for another run that holds the instance.
	LockTimeout time.Duration

	// DryRun has the server check every change, and writes nothing.
	DryRun bool
	// Diff fills in ObjectResult.Diff.
	Diff bool
	// Wait holds the operation until the gate has an answer.
	Wait bool
	// Strict fails the gate on an object that is unverified.
	Strict bool
	// Force recreates an object whose change touches an immutable field.
	Force bool
	// ForceConflicts takes fields from controllers that have set them.
	ForceConflicts bool
	// OverwriteOwnership adopts objects that exist and are not the instance's.
	OverwriteOwnership bool
	// Prune deletes what has left the input, once the gate has passed.
	Prune bool
	// PruneFirst does so before the first write.
	PruneFirst bool
	// PruneAll allows a run that keeps none of the instance's objects.
	PruneAll bool
	// IncludeProtected lets Namespaces, CRDs, PVCs and PVs be deleted.
	IncludeProtected bool
	// NoHooks deletes an instance without running its chart's delete hooks.
	NoHooks bool
	// RollbackOnFailure returns to the last revision that passed when this one does not.
	RollbackOnFailure bool
	// UncheckedLogs shows the log of a pod whose Secrets cannot be read, and
	// so cannot be kept out of it. It suits a terminal, not a stored log.
	UncheckedLogs bool

	// ExpectPlan, if set, is the Result.Plan of a diff. An apply that would make
	// other changes ends with [result.ErrPlanChanged] before it writes.
	ExpectPlan string
	// RestOfBundle says that only some instances of a bundle are applied, and returns
	// the others. It is called before a prune, which spares what those have or need.
	RestOfBundle func() ([]object.Instance, error)

	// Actor is recorded with the revision, and named to those who meet the lock.
	Actor Actor
	// OnEvent, if set, receives progress.
	OnEvent func(Event)
	// OnInput, if set, is shown each input, a rollback's too, before any event,
	// result or error could quote its secrets, as a server's refusal may.
	OnInput func(object.Instance)
}

// DefaultOptions returns the options of the berth command.
func DefaultOptions() Options {
	return Options{
		Timeout: 5 * time.Minute,
		Grace:   time.Minute,
		Settle:  3 * time.Second,
		Wait:    true,
		Prune:   true,
		Actor:   Actor{Name: "unknown"},
	}
}

func (o Options) forPlan() plan.Options {
	return plan.Options{
		DryRun: o.DryRun, Diff: o.Diff, Wait: o.Wait, Force: o.Force, ForceConflicts: o.ForceConflicts, OverwriteOwnership: o.OverwriteOwnership,
		Prune: o.Prune, PruneFirst: o.PruneFirst, PruneAll: o.PruneAll, IncludeProtected: o.IncludeProtected,
		Review: o.DryRun && o.Diff || o.ExpectPlan != "",
	}
}
