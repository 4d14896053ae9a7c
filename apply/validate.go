package apply

import (
	"context"
	"reflect"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"berth.dev/berth/internal/cluster"
	"berth.dev/berth/internal/diff"
	"berth.dev/berth/internal/fieldset"
	"berth.dev/berth/object"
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
	return together(
		func() error { return d.createOwnNamespace(ctx, true) },
		func() error {
			return each(changed, func(it *item) error {
				return d.tolerate(ctx, it, d.explain(ctx, it, d.validateItem(ctx, it, outlook)))
			})
		},
	)
}

func (d *deploy) validateItem(ctx context.Context, it *item, outlook *outlook) error {
	if _, served := d.catalog.Exact(it.resource.GroupVersionKind); !served {
		return d.putOff(ctx, it, "its CRD comes with this run")
	}
	if d.newNamespaces[it.ref.Namespace] {
		return d.awaitNamespace(ctx, it, outlook)
	}
	return d.outwaitWebhook(ctx, func() error { return d.tryInPlace(ctx, it, outlook) })
}

func (d *deploy) tryInPlace(ctx context.Context, it *item, outlook *outlook) error {
	result, err := d.try(ctx, it)
	if it.live == nil && (err != nil || !result.Created) && !isOutage(err) && ctx.Err() == nil {
		// The dry run is the cheapest way to learn that it exists without our label.
		if err := d.meetExisting(ctx, it); err != nil || !it.action.Changes() {
			return err
		}
		if it.live != nil {
			result, err = d.try(ctx, it)
		}
	}
	switch obstacle := outlook.obstacle(it, err); {
	case err == nil:
		d.settle(it, result)
	case obstacle == "":
		return err
	case isMissingNamespace(err):
		return d.awaitNamespace(ctx, it, outlook)
	default:
		d.noteNotValidated(it, obstacle)
	}
	return nil
}

// try runs the item's change dry, and turns it into a recreation if it must.
func (d *deploy) try(ctx context.Context, it *item) (cluster.Written, error) {
	if err := d.shape(ctx, it); err != nil {
		return cluster.Written{}, err
	}
	if it.action == Recreated {
		if it.policy.replace {
			if err := d.spareClaims(ctx, it); err != nil {
				return cluster.Written{}, err
			}
		}
		return d.tryReplacement(ctx, it)
	}
	result, err := d.send(ctx, it, true)
	if err == nil && (it.live != nil || result.Created) {
		err = d.checkLabels(it, result.Object)
	}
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
	if it.action == Configured && len(it.prepare) == 0 && it.alreadyHolds(result.Object) {
		it.action, it.drift = Unchanged, nil
		it.confirm(it.live, it.liveFields())
		return
	}
	d.showChange(it, result.Object)
}

// alreadyHolds reports whether the write that a dry run foresees would be idle.
func (it *item) alreadyHolds(trial *unstructured.Unstructured) bool {
	if fieldset.Hash(trial, fieldManager, it.policy.ignored) == it.liveFields() {
		return true
	}
	if len(it.policy.ignored) == 0 && !it.sharesPullSecrets {
		return false
	}
	// Who changes an ignored part of an atomic list takes the whole list, and
	// a write would only win a share of it back.
	after := withOwnMetadata(object.Object{Unstructured: trial})
	managers, _ := managersPath.Get(it.live.Object)
	managersPath.Set(after.Object, managers)
	return reflect.DeepEqual(after.Object, it.live.Object)
}

var managersPath = fieldset.Path{"metadata", "managedFields"}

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
