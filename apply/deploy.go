package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"berth.dev/berth/apply/internal/desired"
	"berth.dev/berth/apply/internal/dryrun"
	"berth.dev/berth/apply/internal/execute"
	"berth.dev/berth/apply/internal/journal"
	"berth.dev/berth/apply/internal/kinds"
	"berth.dev/berth/apply/internal/live"
	"berth.dev/berth/apply/internal/outcome"
	"berth.dev/berth/apply/internal/plan"
	"berth.dev/berth/apply/internal/rbac"
	"berth.dev/berth/apply/internal/read"
	"berth.dev/berth/apply/internal/review"
	"berth.dev/berth/apply/internal/rollout"
	"berth.dev/berth/apply/internal/snapshot"
	"berth.dev/berth/apply/internal/write"
	"berth.dev/berth/health"
	"berth.dev/berth/internal/cluster"
	"berth.dev/berth/internal/lists"
	"berth.dev/berth/inventory"
	"berth.dev/berth/object"
)

// deployment takes one instance through the stages of a run.
type deployment struct {
	op       *operation
	instance object.Instance
	// packed is the input as it is stored, which is prepared while the server works.
	packed func() (inventory.Packed, error)
	// awaitsOthers says that instances of the bundle have yet to run before this one.
	awaitsOthers bool
	// outdated says that those have changed the cluster which the input was built for.
	outdated bool
	// rollbackTo is the revision that the input comes from, and follows the one that
	// must still be the latest. Both are 0 in an apply.
	rollbackTo, follows int
	shared              plan.Bundle

	reader *read.Reader
	plan   *plan.Plan
	// reviewed sums up the first plan, in a diff or a run that expects one.
	reviewed *review.Plan
	// outcome is nil until the run gets as far as the gate or its first write.
	outcome *execute.Outcome
}

// load checks the input as far as that needs no cluster.
func (d *deployment) load() (err error) {
	d.op.session.shareSecrets(d.instance)
	var rulesErr error
	d.instance, err = desired.Clean(d.instance)
	d.op.judges, rulesErr = outcome.NewJudges(d.instance.HealthRules)
	instance := d.instance
	d.op.reporter.Note(instance.Warnings...)
	d.packed = sync.OnceValues(func() (inventory.Packed, error) { return inventory.Pack(instance) })
	return errors.Join(d.op.owner.Check(), err, rulesErr)
}

// draft reads the inventory and the live objects, and makes the first plan.
func (d *deployment) draft(ctx context.Context) error {
	op, opts := d.op, d.op.session.opts
	op.reporter.Phase(Planning, len(d.instance.Objects))
	if err := op.openFree(ctx, desired.ExpectedKinds(d.instance)...); err != nil {
		return err
	}
	if d.outdated || live.IsOutdated(d.instance, op.journal.Record) {
		return d.redraft(ctx)
	}
	set, err := desired.Resolve(d.instance, desired.Scope{APIs: op.apis, Postpones: func(kind schema.GroupVersionKind) bool {
		return d.awaitsOthers && strings.Contains(kind.Group, ".") && kinds.IsCustom(kind.GroupKind())
	}})
	if err = errors.Join(d.checkInventory(), err); err != nil {
		return op.session.cluster.WithValidationErrors(ctx, d.instance, err)
	}
	if opts.Diff {
		// A diff can quote the secrets of the inputs that the live objects come from.
		go op.shareHistory()
		defer op.shareHistory()
	}
	in := plan.Input{Desired: set, Record: op.journal.Record, Judges: op.judges, RollbackTo: d.rollbackTo, Options: opts.forPlan(), Now: time.Now()}
	d.reader = op.newReader(op.session.selector)
	d.plan, err = read.For(ctx, d.reader, func(v *snapshot.View) (*plan.Plan, error) { return plan.Draft(in, v) })
	if err != nil {
		return rbac.Reviewer{Client: op.session.cluster.client}.Summarize(ctx, err, rbac.ForInput(set, opts.DryRun))
	}
	return nil
}

// redraft builds the input again, so that it never brings back an older revision's values or passwords.
func (d *deployment) redraft(ctx context.Context) error {
	rebuilt, err := live.Rebuild(ctx, d.instance)
	if err != nil {
		return err
	}
	d.instance, d.outdated = rebuilt, false
	if err := d.load(); err != nil {
		return err
	}
	return d.draft(ctx)
}

func (d *deployment) checkInventory() error {
	record := d.op.journal.Record
	if d.follows != 0 && (record.Latest() == nil || record.Latest().Number != d.follows) {
		return errors.New("another run has changed the instance meanwhile, so it was not rolled back")
	}
	if !record.Exists() || record.Bundle == d.instance.Bundle || d.op.session.opts.OverwriteOwnership {
		return nil
	}
	owner := "no bundle"
	if record.Bundle != "" {
		owner = "the bundle " + record.Bundle
	}
	return fmt.Errorf("instance %s belongs to %s; pass --overwrite-ownership to take it over", d.instance.Name, owner)
}

// validate puts the draft to the server, and completes the plan.
func (d *deployment) validate(ctx context.Context) error {
	if d.plan.ChangesObjects() && !d.plan.Options.DryRun {
		go d.packed() //nolint:errcheck // its error is met where it is needed
	}
	runner := dryrun.Runner{Reader: d.reader, Diagnoser: d.op.diagnoser(d.reader), Reviewer: rbac.Reviewer{Client: d.op.session.cluster.client}}
	complete, err := runner.Run(ctx, d.plan)
	if err != nil {
		return err
	}
	d.plan = complete
	if d.op.reporter.Note(complete.Notes...); complete.Quota.Name == "" {
		return nil
	}
	packed, err := d.packed()
	return cmp.Or(err, complete.CheckQuota(packed.Blob.Parts))
}

// planAlone is draft and validate for an instance that no other is planned with.
func (d *deployment) planAlone(ctx context.Context) error {
	d.awaitsOthers = false
	if err := d.draft(ctx); err != nil {
		return err
	}
	d.plan = d.plan.In(d.shared, nil)
	return d.validate(ctx)
}

// replan throws the plan away and makes a new one from a new snapshot.
func (d *deployment) replan(ctx context.Context) error {
	postponed := lists.Map(d.plan.Desired.Postponed, func(o *desired.Object) schema.GroupVersionKind { return o.GroupVersionKind() })
	// Discovery shows a CRD a moment after it is established.
	for start := time.Now(); ; {
		if err := d.op.startOver(ctx); err != nil {
			return err
		}
		if d.op.apis.Serves(postponed...) || time.Since(start) > read.CatchUpTime || cluster.Sleep(ctx, cluster.Backoff(1)) != nil {
			break
		}
	}
	if err := d.planAlone(ctx); err != nil || d.reviewed == nil {
		return err
	}
	return d.reviewed.CheckAgain(review.Of(d.plan))
}

// execute carries out the plan.
func (d *deployment) execute(ctx context.Context) (err error) {
	if len(d.plan.Desired.Postponed) > 0 || d.outdated {
		err = d.replan(ctx)
	}
	for err == nil && d.plan.NeedsRevision() {
		if err = d.change(ctx); d.outcome != nil || !errors.Is(err, inventory.ErrChanged) {
			return err
		}
		err = d.replan(ctx)
	}
	if err != nil {
		return err
	}
	return d.check(ctx)
}

// change runs under the lock, and records its outcome however it ends.
func (d *deployment) change(ctx context.Context) error {
	packed, err := d.packed()
	if err == nil {
		err = write.CreateNamespace(ctx, d.op.session.cluster.client, d.plan)
	}
	if err != nil {
		return err
	}
	executor := execute.Executor{Remover: d.op.remover(d.reader), Rollout: rollout.Config{Reader: d.reader, Wait: d.op.waitConfig()}}
	held, revision, err := d.op.journal.Begin(ctx, d.plan, packed)
	if err != nil {
		return err
	}
	executor.Rollout.Writer, executor.Rollout.Revision = &executor.Remover.Writer, revision.Number
	done, err := executor.Run(held, revision.Plan)
	d.outcome, err = &done, errors.Join(err, revision.Stored())
	return errors.Join(err, d.op.journal.Finish(held, revision, d.ending(err)))
}

// check is the run that has nothing to write. It takes no lock.
func (d *deployment) check(ctx context.Context) (err error) {
	d.outcome = &execute.Outcome{Rows: d.plan.Rows()}
	if _, err = rollout.Run(ctx, rollout.Config{Reader: d.reader, Wait: d.op.waitConfig()}, d.plan, d.outcome.Rows.Steps); err != nil {
		return err
	}
	return d.op.journal.Amend(ctx, d.plan, d.ending(nil))
}

func (d *deployment) ending(err error) journal.Ending {
	opts := d.op.session.opts
	ended, message := outcome.Of(d.outcome.Rows.All(), err, opts.Strict, opts.Wait)
	if err != nil {
		d.op.shareHistory()
	}
	return journal.Ending{Outcome: ended, Message: d.op.session.cluster.seen.String(message), Rows: d.outcome.Rows, Progress: d.outcome.Progress}
}

// result says nothing about the objects of a plan that was not carried out.
func (d *deployment) result(err error) *Result {
	var (
		rows []*outcome.Row
		path []object.Ref
	)
	opts := d.op.session.opts
	if d.outcome != nil {
		rows, path = d.plan.Report(d.outcome.Rows), d.outcome.CriticalPath
	} else if opts.DryRun && err == nil && d.plan != nil {
		rows = d.plan.Report(d.plan.Rows())
	}
	r := d.op.result(rows, err)
	r.CriticalPath, r.Bundle, r.Source = path, d.instance.Bundle, &d.instance.Source
	if d.reviewed != nil && err == nil {
		r.Plan = d.reviewed.Digest()
	}
	if r.State == health.Ready && d.op.journal.HasLocked() {
		r.ChartNotes = strings.TrimSpace(d.instance.Notes)
	}
	if r.State == health.Ready && !opts.Wait {
		r.State = health.Unverified
	}
	return r
}
