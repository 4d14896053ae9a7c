package apply

import (
	"context"
	"errors"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"berth.dev/berth/internal/cluster"
	"berth.dev/berth/internal/diff"
	"berth.dev/berth/internal/fieldset"
)

// validate has the server try every change, so that one bad object stops the
// run before the first write. afterOthers says that an earlier instance of the
// bundle is going to change the cluster.
func (d *deploy) validate(ctx context.Context, afterOthers bool) error {
	if len(d.postponed) > 0 && !afterOthers {
		return each(d.postponed, d.unknownKind)
	}
	changed := filter(d.items, func(it *item) bool { return it.action.Changes() })
	outlook := d.newOutlook(changed, afterOthers)
	return each([]func() error{
		func() error { return d.createOwnNamespace(ctx, true) },
		func() error { return d.diffPruned(ctx, d.stale) },
		func() error {
			return each(changed, func(it *item) error { return d.explain(ctx, it, d.validateItem(ctx, it, outlook)) })
		},
	}, call)
}

func (d *deploy) validateItem(ctx context.Context, it *item, outlook *outlook) error {
	if _, served := d.catalog.Exact(it.resource.GroupVersionKind); !served {
		return d.putOff(ctx, it, "its CRD comes with this run")
	}
	if d.newNamespaces[it.ref.Namespace] {
		return d.awaitNamespace(ctx, it, outlook)
	}
	for failures := 1; ; failures++ {
		result, err := d.try(ctx, it)
		if it.live == nil && (err != nil || !result.Created) && !isOutage(err) && ctx.Err() == nil {
			// The dry run is the cheapest way to learn that it exists without our label.
			if err := d.meetExisting(ctx, it); err != nil {
				return err
			}
			if it.live != nil && it.action.Changes() {
				continue
			}
		}
		switch obstacle := outlook.obstacle(it, err); {
		case !it.action.Changes():
			return nil
		case err == nil:
			d.settle(it, result)
			return nil
		case obstacle != "" && isMissingNamespace(err):
			return d.awaitNamespace(ctx, it, outlook)
		case obstacle != "":
			d.noteNotValidated(it, obstacle)
			return nil
		case !isWebhookDown(err):
			return err
		}
		d.note(webhookIn(err) + " does not answer; trying again until the timeout")
		if cause := cluster.Sleep(ctx, cluster.Backoff(failures)); cause != nil {
			return errors.Join(err, cause)
		}
	}
}

// try runs the item's change dry, and turns it into a recreation if it must.
func (d *deploy) try(ctx context.Context, it *item) (cluster.Written, error) {
	if err := d.shape(ctx, it); err != nil {
		return cluster.Written{}, err
	}
	if it.action == Recreated {
		return d.tryReplacement(ctx, it)
	}
	result, err := d.send(ctx, it, true)
	if err == nil && len(it.prepare) > 0 {
		// The trial came before the handover, and so let the count fall.
		count, _ := replicasPath.Get(it.live.Object)
		replicasPath.Set(result.Object.Object, count)
	}
	if fields := immutableFields(err); len(fields) > 0 && it.live != nil {
		if err := d.allowRecreation(ctx, it, fields); err != nil {
			return result, err
		}
		return d.tryReplacement(ctx, it)
	}
	return result, err
}

func (d *deploy) meetExisting(ctx context.Context, it *item) error {
	if err := d.readOne(ctx, it); err != nil || it.live == nil {
		return err
	}
	if err := d.classify(it); err != nil {
		return &ownError{err}
	}
	if !it.action.Changes() {
		d.streamByName(it)
	}
	return nil
}

// putOff accepts an item that the server cannot try yet. Whether it exists is
// still found out, so that nothing is adopted unawares.
func (d *deploy) putOff(ctx context.Context, it *item, reason string) error {
	if it.live == nil {
		if err := d.meetExisting(ctx, it); err != nil {
			return err
		}
	}
	d.noteNotValidated(it, reason)
	return nil
}

func (d *deploy) noteNotValidated(it *item, reason string) {
	if it.unvalidated = true; d.opts.DryRun {
		it.note = "not validated: " + reason
	}
	d.showChange(it, it.body)
}

func (d *deploy) awaitNamespace(ctx context.Context, it *item, outlook *outlook) error {
	if err := d.tryElsewhere(ctx, it); err != nil && outlook.obstacle(it, err) == "" {
		return err
	}
	d.noteNotValidated(it, "its namespace comes with this run")
	return nil
}

// tryElsewhere tries an object whose namespace does not exist yet in one that
// does. Only what is wrong with the object itself counts: rights, policies and
// objects there say nothing about its own namespace.
func (d *deploy) tryElsewhere(ctx context.Context, it *item) error {
	standIn := withOwnMetadata(it.desired)
	standIn.SetNamespace(metav1.NamespaceDefault)
	_, err := d.client.Apply(ctx, it.resource, standIn.Unstructured, cluster.WriteOptions{Manager: fieldManager, DryRun: true})
	if !isMalformed(err) {
		return context.Cause(ctx)
	}
	if namesake, getErr := d.client.Get(ctx, it.resource, metav1.NamespaceDefault, it.ref.Name); namesake != nil || getErr != nil {
		return context.Cause(ctx)
	}
	return err
}

// settle draws the conclusion from a dry run that succeeded.
func (d *deploy) settle(it *item, result cluster.Written) {
	it.warnings = append(it.warnings, result.Warnings...)
	if it.action == Configured && len(it.prepare) == 0 && fieldset.Hash(result.Object, fieldManager, it.policy.ignored) == it.liveFields() {
		it.action, it.drift = Unchanged, nil
		it.confirm(it.live, it.liveFields())
		return
	}
	d.showChange(it, result.Object)
}

// confirm notes that live holds the item's desired form.
func (it *item) confirm(live *unstructured.Unstructured, fields string) {
	if it.unsteady {
		fields = ""
	}
	it.entry.UID, it.entry.ResourceVersion, it.entry.Desired, it.entry.Fields = live.GetUID(), live.GetResourceVersion(), it.hash, fields
}

func (j *job) showChange(it *item, after *unstructured.Unstructured) {
	if j.opts.Diff {
		unified, restarts := diff.Objects(it.live, after)
		it.diff = &Diff{Unified: unified, RestartsPods: restarts}
	}
}

// outlook says which refusals this run's own changes may remove.
type outlook struct {
	changed     map[*item]bool
	definitions map[string]bool
	// firstStage is the earliest stage with a change.
	firstStage stage
	// admission: the run changes what the server accepts, or the backend of a
	// webhook that it holds.
	admission, webhookBackend bool
	afterOthers, pruneFirst   bool
}

func (d *deploy) newOutlook(changed []*item, afterOthers bool) *outlook {
	o := &outlook{
		changed: map[*item]bool{}, definitions: map[string]bool{},
		admission: d.changesAdmission, afterOthers: afterOthers,
		pruneFirst: d.opts.PruneFirst && slices.ContainsFunc(d.stale, func(it *item) bool { return it.action == Pruned }),
	}
	for i, it := range changed {
		o.changed[it] = true
		if i == 0 || it.stage().compare(o.firstStage) < 0 {
			o.firstStage = it.stage()
		}
		if it.ref.GroupKind() == crdKind {
			o.definitions[kindDefinedBy(it.desired.Unstructured).String()] = true
		}
	}
	o.webhookBackend = slices.ContainsFunc(d.items, func(it *item) bool {
		return (isWebhookConfiguration(it.ref.GroupKind()) || it.ref.GroupKind() == crdKind) && it.node.restsOn(o.changed)
	})
	return o
}

// obstacle returns why a refusal is put off, or "" if it stands.
func (o *outlook) obstacle(it *item, err error) string {
	if err == nil || errors.As(err, new(*ownError)) || isAccessDenial(err) || isOutage(err) {
		return ""
	}
	circumstantial := isAdmissionDenial(err) || isWebhookDown(err) || apierrors.IsNotFound(err)
	switch {
	case o.definitions[it.ref.GroupKind().String()]:
		return "this run changes its CRD"
	case o.afterOthers && (circumstantial || isCustom(it.ref.GroupKind())):
		return "an earlier instance of the bundle changes the cluster"
	case o.pruneFirst && (isTaken(err) || isAdmissionDenial(err)):
		return "what is in its way is pruned first"
	case !circumstantial || isMissingNamespace(err):
		return ""
	case o.admission, o.webhookBackend && isWebhookDown(err):
		return "this run changes what the server admits"
	case o.firstStage.compare(it.stage()) < 0:
		return "this run changes an earlier wave"
	}
	for _, edge := range it.node.needs {
		if needed := edge.on.item; o.changed[needed] && (edge.declared || blames(err, needed)) {
			return "this run changes " + needed.ref.String()
		}
	}
	return ""
}

// blames reports whether a refusal may come from the lack of an object, or from its old form.
func blames(err error, needed *item) bool {
	switch kind := needed.ref.GroupKind(); {
	case kind.Group == rbacGroup && says(err, "attempting to grant"), kind == namespaceKind && says(err, "violates PodSecurity"):
		return true
	case !says(err, needed.ref.Name):
		return false
	}
	return says(errors.New(strings.ToLower(err.Error())), "not found", "was found", "not exist", "doesn't exist", "missing")
}
