package apply

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"berth.dev/berth/health"
	"berth.dev/berth/internal/cluster"
	"berth.dev/berth/internal/fieldset"
	"berth.dev/berth/internal/lint"
	"berth.dev/berth/inventory"
	"berth.dev/berth/object"
)

// deploy is a job that makes the cluster hold an instance.
type deploy struct {
	*job
	plan

	instance object.Instance
	// packed is the input as it is stored, which is prepared while the server works.
	packed func() (inventory.Packed, error)
	// awaitsOthers says that instances of the bundle have yet to run before this one.
	awaitsOthers bool
	// redefined are the kinds whose CRDs those are going to change.
	redefined map[schema.GroupKind]bool
	// wanted names the instance of the bundle that has an object in its input.
	wanted map[object.Ref]string
	// referrers are those of all instances of the bundle.
	referrers referrers
	// unstored are the manifests that are stored while the objects are written.
	unstored []inventory.Packed
	// sound says that the gate has passed and the prune is done.
	sound bool
	// rollbackTo is the revision that the input comes from, and follows the one
	// that must still be the latest. Both are 0 in an apply.
	rollbackTo, follows int

	criticalPath []object.Ref
	// began says that the run got as far as the gate or its first write.
	began bool
}

func (s *session) newDeploy(instance object.Instance) *deploy {
	operation := OpApply
	if s.opts.DryRun && s.opts.Diff {
		operation = OpDiff
	}
	return &deploy{job: s.newJob(operation, instance.Namespace, instance.Name), instance: instance}
}

// load checks the input as far as that needs no cluster.
func (d *deploy) load() error {
	d.shareSecrets(d.instance)
	cleaned, err := lint.Clean(d.instance.Objects)
	if err == nil && len(cleaned) == 0 {
		err = ErrEmpty
	}
	if err == nil {
		d.instance.Objects = cleaned
	}
	defined := definedResources(cleaned)
	for _, obj := range cleaned {
		if kind := obj.GroupVersionKind(); defined[kind].Plural == "" {
			d.inputKinds = append(d.inputKinds, kind)
		}
	}
	d.packed = sync.OnceValues(func() (inventory.Packed, error) { return inventory.Pack(d.instance) })
	return errors.Join(CheckName(d.namespace, d.name), err, d.useRules(d.instance.HealthRules))
}

func (s *session) shareSecrets(instance object.Instance) {
	if s.opts.OnInput != nil {
		s.opts.OnInput(instance)
	}
}

// replan throws the plan away and makes a new one from a fresh look.
func (d *deploy) replan(ctx context.Context) error {
	d.awaitsOthers = false
	if err := d.lookAfresh(ctx); err != nil {
		return err
	}
	if err := d.survey(ctx); err != nil {
		return err
	}
	return d.vet(ctx, false)
}

// execute carries out the plan.
func (d *deploy) execute(ctx context.Context) error {
	if len(d.postponed) > 0 {
		if err := d.replan(ctx); err != nil {
			return err
		}
	}
	for d.needsRevision() {
		held, err := d.lockAndRecord(ctx)
		if err == nil {
			return d.change(held)
		}
		if errors.Is(err, inventory.ErrChanged) {
			err = d.replan(ctx)
		}
		if err != nil {
			return err
		}
	}
	return d.check(ctx)
}

// lockAndRecord stores the run's intent: the record now lists the old objects
// and the new, and vouches for none that is about to be written.
func (d *deploy) lockAndRecord(ctx context.Context) (context.Context, error) {
	packed, err := d.packed()
	if err != nil {
		return nil, err
	}
	if err := d.createOwnNamespace(ctx, false); err != nil {
		return nil, err
	}
	before := d.record.Clone()
	all := []inventory.Packed{packed}
	baseline, needed, err := d.baseline(ctx)
	if err != nil {
		return nil, err
	}
	if needed {
		all = append(all, packed)
		if all[0], err = inventory.Pack(baseline); err != nil {
			return nil, err
		}
		d.record.Append(inventory.Revision{
			Outcome: inventory.Unverified, Baseline: true, Message: "what ran before the takeover", Source: baseline.Source,
			Actor: inventory.Actor(d.opts.Actor), Started: now(), Finished: now(), Digest: all[0].Blob.ID, Manifests: all[0].Blob,
		})
	}
	d.record.Append(inventory.Revision{
		Outcome: inventory.Applying, Source: d.instance.Source, Actor: inventory.Actor(d.opts.Actor), Started: now(),
		RollbackTo: d.rollbackTo, Digest: d.digest, Manifests: packed.Blob,
	})
	freed := d.record.Free(d.secretsLacking(packed.Blob.Parts)) > 0
	d.noteIntent()
	d.record.Bundle, d.record.Contents = d.instance.Bundle, d.contents()
	held, err := d.acquire(ctx)
	if err != nil {
		d.record = before
		return nil, err
	}
	if !needed && !d.quota.mayLimit {
		d.unstored = all
		return held, nil
	}
	// Nothing is written unless there is a way back, and room to record it.
	for _, packed := range all {
		if err := d.storeWithinQuota(held, packed, freed); err != nil {
			writing, cancel := recording(ctx)
			defer cancel()
			return nil, errors.Join(err, d.lease.Retract(writing, d.record, before))
		}
	}
	return held, nil
}

func (d *deploy) noteIntent() {
	for _, it := range d.items {
		if it.action.Changes() {
			it.entry.Desired, it.entry.Completed = "", false
		}
		switch {
		case it.action == Created:
			it.entry.UID, it.entry.Adopted, it.entry.Provisional = "", 0, false
		case it.action == Recreated, it.action == Adopted:
			it.entry.UID = it.live.GetUID()
		}
	}
	for _, it := range d.unclaimed() {
		if it.entry.Adopted == 0 && !it.isHook() && !madeByBerth(it.live) {
			it.entry.Adopted, it.entry.Provisional, it.entry.Inherited = d.record.Latest().Number, true, it.givenUp
		}
	}
}

// change runs under the lock, and records its outcome however it ends.
func (d *deploy) change(ctx context.Context) error {
	d.began = true
	stored := make(chan error, 1)
	go func() {
		stored <- each(d.unstored, func(packed inventory.Packed) error { return d.storeManifests(ctx, packed) })
	}()

	err := d.converge(ctx)
	d.sound = err == nil && stateOf(slices.Concat(d.items, d.stale), nil, d.opts) == health.Ready
	d.holdBack()
	err = errors.Join(err, <-stored)
	d.noteOutcome(err)
	return errors.Join(err, d.release(ctx))
}

func (d *deploy) converge(ctx context.Context) error {
	if err := d.takeOver(ctx); err != nil {
		return err
	}
	if d.opts.PruneFirst {
		if err := d.prune(ctx); err != nil {
			return err
		}
	}
	if err := errors.Join(d.rollOut(ctx), d.clearHooks(ctx)); err != nil || stateOf(d.items, nil, d.opts) != health.Ready {
		return err
	}
	if err := d.completeTakeover(ctx); err != nil {
		return err
	}
	return d.prune(ctx)
}

func (d *deploy) storeManifests(ctx context.Context, packed inventory.Packed) error {
	writing, cancel := recording(ctx)
	defer cancel()
	if err := d.lease.StoreManifests(writing, packed); err != nil {
		return fmt.Errorf("storing the manifests of the revision: %w", cluster.Plain(writing, err))
	}
	return nil
}

// check is the run that has nothing to write. It takes no lock, and touches the
// record only to correct its verdict.
func (d *deploy) check(ctx context.Context) error {
	d.began = true
	if err := d.rollOut(ctx); err != nil {
		return err
	}
	ended := func(entries []inventory.Entry) int {
		return len(filter(entries, func(entry inventory.Entry) bool { return !entry.Hook && (entry.Completed || entry.Done) }))
	}
	latest := d.record.Latest()
	outcome, _ := outcomeOf(d.items, nil, d.opts)
	// That a revision has passed stays true, whatever happens to its objects later.
	corrects := d.opts.Wait && outcome != latest.Outcome && (outcome.Passed() || !latest.Outcome.Passed())
	if d.recorded = !corrects && ended(d.contents().Entries) == ended(d.record.Contents.Entries); d.recorded {
		return nil
	}
	if d.record.Contents = d.contents(); corrects {
		d.noteOutcome(nil)
	}
	writing, cancel := recording(ctx)
	defer cancel()
	err := d.store.Amend(writing, d.record)
	if d.recorded = err == nil; err != nil && !errors.Is(err, inventory.ErrChanged) {
		return fmt.Errorf("recording the outcome: %w", cluster.Plain(writing, err))
	}
	return nil
}

func (d *deploy) noteOutcome(err error) {
	latest := d.record.Latest()
	latest.Outcome, latest.Message = outcomeOf(slices.Concat(d.items, d.stale), err, d.opts)
	if latest.Message != "" {
		// A refusal may quote a Secret, and history shows this line without the run's redactor.
		d.seen.AddInstance(d.instance)
		if err != nil {
			d.shareHistory()
		}
		latest.Message = clip(d.seen.String(latest.Message))
	}
	d.installed = d.installed || latest.Outcome.Passed()
	latest.Finished, d.record.Contents = now(), d.contents()
}

func now() time.Time { return time.Now().UTC().Truncate(time.Second) }

func (d *deploy) contents() inventory.Contents {
	ran := filter(d.dormant, func(it *item) bool {
		return it.entry.UID != "" || it.entry.Desired != "" || it.live != nil && d.owns(it.live)
	})
	for _, it := range ran {
		// However it went, it is not this run's to answer for.
		it.entry.Completed = it.entry.Completed || d.installed && it.entry.Hook
	}
	takeovers := d.takeovers
	if d.rollbackTo != 0 {
		takeovers = d.record.Contents.Takeovers
	}
	return inventory.Contents{Takeovers: takeovers, Entries: entriesOf(slices.Concat(d.items, ran, d.stale)), HealthRules: d.instance.HealthRules, Installed: d.installed}
}

func entriesOf(items []*item) []inventory.Entry {
	entries := make([]inventory.Entry, 0, len(items))
	for _, it := range items {
		if !it.forgotten {
			entries = append(entries, it.entry)
		}
	}
	return entries
}

// digestInput sums up the input. Where manifests were read from, and in what order,
// is left out: it differs from one checkout to the next.
func (d *deploy) digestInput() string {
	source := d.instance.Source
	if source.Digest == "" || source.Kind != object.Module {
		source.Location = ""
	}
	lines := make([]string, 0, len(d.items))
	for _, it := range d.items {
		lines = append(lines, fmt.Sprint(it.hash, it.desired.Set))
		// The digest counts a Job twice whose marks, Helm's and Argo CD's together, put it before and after.
		if helm, argo := it.policy.helmHook, it.policy.argoHook; runsToEnd(it.desired) && argo.runs() && argo.before&argo.after == 0 &&
			(argo.before != 0 && helm.after != 0 || argo.after != 0 && helm.before != 0 || helm.before&helm.after != 0) {
			post := postHookOf(it.desired)
			if it.entry.Generated {
				post.SetName("")
			}
			hash, _ := hashOf(post)
			lines = append(lines, fmt.Sprint(hash, it.desired.Set))
		}
	}
	for _, rules := range d.instance.HealthRules {
		lines = append(lines, rules.CUE)
	}
	slices.Sort(lines)
	sum := sha256.New()
	// Strings always encode.
	_ = json.NewEncoder(sum).Encode(append(lines, d.instance.Bundle, d.instance.Values, source.Location, source.Module, source.Version, source.Digest))
	return fieldset.Short(sum)
}

func (d *deploy) result(err error) *Result {
	items := slices.Concat(d.items, d.dormant, d.skipped, filter(d.stale, (*item).isWorthReporting))
	if !d.began && (!d.opts.DryRun || err != nil) {
		// A plan that was not carried out says nothing true about any object.
		items = nil
	}
	for _, obj := range d.postponed {
		if items != nil {
			it := &item{ref: object.RefOf(obj.Unstructured), action: Created, note: "not validated: an earlier instance of the bundle may install its kind"}
			it.resource.GroupVersionKind, it.desired = obj.GroupVersionKind(), obj
			items = append(items, it)
		}
	}
	result := d.newResult(items, err)
	result.CriticalPath, result.Bundle, result.Source = d.criticalPath, d.instance.Bundle, &d.instance.Source
	if result.State == health.Ready && !d.opts.Wait {
		result.State = health.Unverified
	}
	return result
}
