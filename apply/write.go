package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"berth.dev/berth/internal/cluster"
	"berth.dev/berth/internal/fieldset"
	"berth.dev/berth/object"
)

// catchUpTime is how long the server's caches are given to learn of what this
// run has just written, such as a CRD or a Role.
const catchUpTime = 5 * time.Second

// recountTime is how long a quota is given to learn that an object is gone.
const recountTime = 30 * time.Second

// dryRunTries is how often a run that only looks asks a webhook that is down.
const dryRunTries = 4

// write makes one item's change and notes the result in it.
func (d *deploy) write(ctx context.Context, it *item) error {
	if it.unvalidated && it.live != nil {
		// Only now can the server tell whether it takes a recreation, and accepts the replacement.
		if _, err := d.patiently(ctx, it, func() (cluster.Written, error) { return d.try(ctx, it) }); err != nil {
			return err
		}
	}
	if it.action == Recreated {
		if err := d.clearAway(ctx, it); err != nil {
			return err
		}
	}
	for _, step := range it.prepare {
		if err := step(ctx); err != nil {
			return err
		}
	}
	result, err := d.patiently(ctx, it, func() (cluster.Written, error) {
		if it.action == Created || it.action == Recreated {
			return d.create(ctx, it)
		}
		return d.send(ctx, it, false)
	})
	if err != nil {
		return err
	}
	if err := d.checkLabels(it, result.Object); err != nil {
		if result.Created {
			// No later run could find it.
			_, deleteErr := d.client.Delete(ctx, it.resource, it.ref.Namespace, it.ref.Name, *metav1.NewPreconditionDeleteOptions(string(result.Object.GetUID())))
			it.forgotten, err = deleteErr == nil, errors.Join(err, deleteErr)
		}
		return err
	}
	it.written = time.Now()
	it.confirm(result.Object, fieldset.Hash(result.Object, fieldManager, it.policy.ignored))
	if len(it.warnings) == 0 {
		it.warnings = result.Warnings
	}
	if it.stream == nil || it.stream.Query().Resource != it.resource {
		it.stream = d.members(it.resource, it.ref.Namespace)
	}
	it.stream.Put(result.Object)
	return nil
}

// create writes an object that must not exist yet. An apply that names a version
// creates the object if there is none, and is otherwise refused as out of date.
func (d *deploy) create(ctx context.Context, it *item) (cluster.Written, error) {
	body := withOwnMetadata(object.Object{Unstructured: it.body})
	body.SetResourceVersion("1")
	result, err := d.client.Apply(ctx, it.resource, body.Unstructured, cluster.WriteOptions{Manager: fieldManager, Force: true})
	if !apierrors.IsConflict(err) {
		return result, err
	}
	if it.stream == nil {
		it.stream = d.members(it.resource, it.ref.Namespace)
	}
	replaced := it.live
	if readErr := d.readOne(ctx, it); readErr != nil || it.live == nil {
		it.live = replaced
		return result, cmp.Or(readErr, err)
	}
	if !d.owns(it.live) {
		if err := d.adoptLate(ctx, it); err != nil {
			it.forgotten = true
			return result, &ownError{err}
		}
	}
	// With the instance's labels, it is from an earlier try whose answer was lost.
	return d.send(ctx, it, false)
}

// adoptLate deals with an object that someone has created since the plan was made.
func (d *deploy) adoptLate(ctx context.Context, it *item) error {
	if d.newNamespaces[it.ref.Namespace] && isNamespaceDefault(it.ref) || madeByBerth(it.live) {
		it.force = true
		return nil
	}
	if err := d.adopt(it); err != nil {
		return err
	}
	if it.action != Adopted {
		return refuse(it.desired, "someone else created it while this run was under way; apply again")
	}
	it.entry.Adopted, it.entry.Provisional = d.record.Latest().Number, true
	return d.claim(ctx, it)
}

// isNamespaceDefault reports whether Kubernetes creates the object in every namespace.
func isNamespaceDefault(ref object.Ref) bool {
	return ref.GroupKind() == serviceAccountKind && ref.Name == "default" || ref.GroupKind() == configMapKind && ref.Name == "kube-root-ca.crt"
}

// checkLabels refuses an object that admission has stripped of the instance's labels.
func (d *deploy) checkLabels(it *item, written *unstructured.Unstructured) error {
	if d.owns(written) {
		return nil
	}
	return it.decline("a mutating admission webhook or policy removes or changes its labels %s and %s, by which berth finds it; have that keep them", instanceLabel, namespaceLabel)
}

// patiently sits out a webhook that is down, and gives a refusal that was put
// off the time to clear. A denial that was not foreseen is final.
func (d *deploy) patiently(ctx context.Context, it *item, request func() (cluster.Written, error)) (result cluster.Written, err error) {
	start := time.Now()
	for failures := 1; ; failures++ {
		err = d.outwaitWebhook(ctx, func() (err error) {
			result, err = request()
			return err
		})
		lags := it.unvalidated && mayLag(it, err) && time.Since(start) < catchUpTime
		recounts := it.action == Recreated && lacksOnePlace(it.resource, err) && time.Since(start) < recountTime
		if !lags && !recounts {
			return result, err
		}
		if cause := cluster.Sleep(ctx, cluster.Backoff(failures)); cause != nil {
			return result, fmt.Errorf("%w (%w)", err, cause)
		}
	}
}

// outwaitWebhook repeats a request for as long as it fails on a webhook that is down.
func (d *deploy) outwaitWebhook(ctx context.Context, request func() error) error {
	err := request()
	for failures := 1; isWebhookDown(err) && (!d.opts.DryRun || failures < dryRunTries); failures++ {
		d.noteWebhookDown(ctx, err)
		down := err
		if err = cluster.Sleep(ctx, cluster.Backoff(failures)); err == nil {
			err = request()
		}
		if err != nil && ctx.Err() != nil {
			return fmt.Errorf("%w (%w)", down, context.Cause(ctx))
		}
		if !isWebhookDown(err) {
			d.noteWebhookBack(down)
		}
	}
	return err
}

func mayLag(it *item, err error) bool {
	if says(err, "admission webhook") || errors.As(err, new(*ownError)) {
		return false
	}
	return apierrors.IsNotFound(err) || isAdmissionDenial(err) || isMalformed(err) && isCustom(it.ref.GroupKind()) && it.stream != nil
}
