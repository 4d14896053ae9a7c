// Package plan decides what a run must do, from the desired state and a snapshot.
// [Draft] gives each object its step, a [Validator] revises a step by what the
// server's dry run says, and [Plan.Complete] adds the takeover and the prune.
package plan

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"berth.dev/berth/apply/internal/adopt"
	"berth.dev/berth/apply/internal/desired"
	"berth.dev/berth/apply/internal/order"
	"berth.dev/berth/apply/internal/outcome"
	"berth.dev/berth/apply/internal/prune"
	"berth.dev/berth/apply/internal/snapshot"
	"berth.dev/berth/internal/fieldset"
	"berth.dev/berth/internal/lists"
	"berth.dev/berth/inventory"
	"berth.dev/berth/inventory/foreign"
)

// Options are those that bear on a plan.
type Options struct {
	DryRun, Diff, Wait                            bool
	Force, ForceConflicts, OverwriteOwnership     bool
	Prune, PruneFirst, PruneAll, IncludeProtected bool
	// Review has the plan hold all that its digest is made of.
	Review bool
}

// Input is what a plan is made from, besides the snapshot.
type Input struct {
	Desired *desired.Set
	// Record is the inventory as it was before the run.
	Record *inventory.Record
	Judges outcome.Judges
	// RollbackTo is the revision that the input comes from, or 0 in an apply.
	RollbackTo int
	Options    Options
	Now        time.Time
}

// Plan is what a run must do. It is never changed once it is made.
type Plan struct {
	Input
	Bundle Bundle

	// Steps are in the order of the graph's nodes.
	Steps []Step
	Graph *order.Graph
	// Dormant are the hooks and Jobs that this run does not call for.
	Dormant []outcome.Row
	// Obsolete are in the inventory, or the old app, and not in the input.
	Obsolete []prune.Candidate
	// Refusals are reported with those of the dry runs, so that one run names all.
	Refusals []error
	// Installed says that the instance has passed before, or is being taken over.
	Installed bool
	// NewNamespaces are those that this run will create.
	NewNamespaces map[string]bool

	Takeover adopt.Takeover
	Removals prune.Decisions
	Quota    Quota
	Notes    []string

	// timoni is the instance that this one continues.
	timoni *foreign.TimoniInstance
	// resumesHooks says that the last run, of the same input, left a hook running.
	resumesHooks bool
	// completedUnwatched are the hashes of Jobs that have completed since the last run ended.
	completedUnwatched []string
	// autoscalers are the objects of the input that scale a workload.
	autoscalers []*unstructured.Unstructured
}

// Draft decides what each object needs, as far as that can be told without a dry run.
func Draft(in Input, v *snapshot.View) (*Plan, error) {
	p := &Plan{Input: in, NewNamespaces: map[string]bool{}}
	p.matchInventory()
	if err := p.observe(v); err != nil {
		return nil, err
	}
	p.leaveSharedCRDs()
	// It matters to hooks whether a first run is an install or a takeover.
	var adopted []Step
	if p.mayTakeOver() {
		adopted = lists.Filter(p.Steps, func(s Step) bool { return s.Live != nil && !p.isOurs(s) })
	}
	if err := errors.Join(p.decideTakeover(adopted, v), p.findEndedJobs(v)); err != nil {
		return nil, err
	}
	if err := p.schedule(); err != nil {
		return nil, err
	}
	nodes := p.nodes()
	var err error
	if p.Graph, err = order.Build(nodes, desired.Index(p.Desired.Objects)); err != nil {
		return nil, err
	}
	for i, s := range p.Steps {
		s.Entry.Order = nodes[i].Depth
		if p.Steps[i], err = p.Classify(s); err != nil {
			p.Refusals = append(p.Refusals, err)
		}
		if fieldset.Text(s.Object.Unstructured, "spec", "scaleTargetRef", "name") != "" {
			p.autoscalers = append(p.autoscalers, s.Object.Unstructured)
		}
	}
	return p, nil
}

// Complete returns the plan with validated steps, and with all that follows from them.
func (p *Plan) Complete(steps []Step, v *snapshot.View) (*Plan, error) {
	done := *p
	done.Steps, done.Obsolete = slices.Clone(steps), slices.Clone(p.Obsolete)
	if err := done.decideTakeover(lists.Filter(steps, func(s Step) bool { return s.Adopts }), v); err != nil {
		return nil, err
	}
	done.takeIn(v)
	done.warnOfMissingReferences(v)
	configErr := cmp.Or(done.checkDeadlocks(v), done.rollConfiguration(v))
	request := done.PruneRequest()
	// A real run asks when it prunes, unless an unchanged input would make a revision only for that.
	unchanged := p.isRetry() && p.Record.Latest().Outcome == inventory.Ready && !done.ChangesObjects()
	request.CheckOwned, request.CheckUsers = unchanged || p.Options.DryRun || p.Options.Review, unchanged && !p.Options.PruneFirst
	var err error
	if done.Removals, err = prune.Decide(request, v); err != nil || configErr != nil {
		return nil, cmp.Or(configErr, err)
	}
	done.trackBackends()
	done.Notes = slices.Concat(p.Notes, done.Takeover.Notes, done.Removals.Notes)
	if err := done.checkIntent(); err != nil {
		return nil, err
	}
	if done.NeedsRevision() && !p.NewNamespaces[p.Desired.Owner.Namespace] {
		done.Quota = secretQuota(p.Desired.Owner.Namespace, v)
	}
	return &done, nil
}

// PruneRequest asks what is to become of the obsolete objects.
func (p *Plan) PruneRequest() prune.Request {
	r := prune.Request{
		Owner: p.Desired.Owner, Candidates: p.Obsolete, Judges: p.Judges, RollbackTo: p.RollbackTo,
		Disabled: !p.Options.Prune, IncludeProtected: p.Options.IncludeProtected, Diff: p.Options.Diff || p.Options.Review,
		Wanted: p.Bundle.Wanted, Referrers: prune.Referrers{},
	}
	if len(p.Obsolete) == 0 {
		return r
	}
	for name, other := range p.Bundle.Inputs {
		if name != r.Owner.Name {
			r.Referrers.Add(other.Objects)
		}
	}
	r.Referrers.Add(p.Desired.Objects)
	r.Input, r.InputUIDs = desired.Index(slices.Concat(p.Desired.Skipped, p.Desired.Objects)), map[types.UID]bool{}
	for _, s := range p.Steps {
		if r.InputUIDs[s.Entry.UID] = true; s.Live != nil {
			r.InputUIDs[s.Live.GetUID()] = true
		}
	}
	return r
}

// ChangesObjects reports whether the run writes an object of the input.
func (p *Plan) ChangesObjects() bool {
	return len(p.Desired.Postponed) > 0 || slices.ContainsFunc(p.Steps, func(s Step) bool { return s.Action.Changes() })
}

// NeedsRevision reports whether the run has anything to write. If it has not, it takes no lock.
func (p *Plan) NeedsRevision() bool {
	latest := p.Record.Latest()
	if latest == nil || p.Record.Lock != nil || latest.Digest != p.Desired.Digest || p.ChangesObjects() || p.Options.Wait && len(p.Takeover.Records) > 0 ||
		!latest.Outcome.Passed() && latest.Outcome != inventory.Pending && latest.Outcome != inventory.Failed {
		return true
	}
	return slices.ContainsFunc(p.Removals.All, func(d prune.Decision) bool { return d.Verdict != prune.Keep || d.Joining }) ||
		slices.ContainsFunc(p.Steps, func(s Step) bool {
			// Hooks are cleared away, and adoptions completed, only under the lock.
			return s.Adopts || s.Object.IsHook() || s.Entry.Provisional && p.RollbackTo == 0 ||
				s.recorded.Name != "" && (s.Entry.Desired != s.recorded.Desired || s.Entry.UID != s.recorded.UID)
		})
}

// Unrestored returns why a rollback leaves objects as they are, or nil.
func (p *Plan) Unrestored() error {
	var errs []error
	for _, s := range p.Steps {
		if s.Unrestored != nil {
			errs = append(errs, fmt.Errorf("not rolled back: %w", s.Unrestored))
		}
	}
	return errors.Join(errs...)
}
