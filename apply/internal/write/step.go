package write

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"berth.dev/berth/apply/internal/adopt"
	"berth.dev/berth/apply/internal/desired"
	"berth.dev/berth/apply/internal/kinds"
	"berth.dev/berth/apply/internal/plan"
	"berth.dev/berth/apply/internal/read"
	"berth.dev/berth/apply/internal/snapshot"
	"berth.dev/berth/apply/result"
	"berth.dev/berth/internal/apierr"
	"berth.dev/berth/internal/cluster"
)

// recountTime is how long a quota is given to learn that an object is gone.
const recountTime = 30 * time.Second

// NotOursError says that a step's object must leave the inventory.
type NotOursError struct{ error }

func (e *NotOursError) Unwrap() error { return e.error }

// stepWriter carries one step out, which it revises as it learns more.
type stepWriter struct {
	Writer

	plan     *plan.Plan
	step     plan.Step
	revision int
	written  *unstructured.Unstructured
}

// Step makes one object's change, and returns the step as it was carried out.
func (w Writer) Step(ctx context.Context, p *plan.Plan, s plan.Step, revision int) (plan.Step, error) {
	sw := &stepWriter{Writer: w, plan: p, step: s, revision: revision}
	var err error
	if s.Applies() {
		err = sw.write(ctx)
	}
	if err == nil && s.Restart != nil && !s.Restart.Late {
		err = sw.restart(ctx, sw.written)
	}
	return sw.step, err
}

func (w *stepWriter) write(ctx context.Context) error {
	if err := w.prepare(ctx); err != nil {
		return err
	}
	var written cluster.Written
	err := w.retrying(ctx, func() (err error) {
		creates, keeps := w.step.Action == result.Created || w.step.Action == result.Recreated, w.step.KeptFields() != nil
		if creates {
			written, err = w.create(ctx)
		} else if !keeps {
			written, err = w.update(ctx)
		}
		if err == nil && keeps {
			written, err = w.handOverKept(ctx)
		}
		return err
	})
	if err != nil {
		return err
	}
	if err := w.plan.CheckWritten(w.step, written.Object); err != nil {
		if !written.Created {
			return err
		}
		// No later run could find it.
		if _, deleteErr := w.Delete(ctx, w.step.Object.Resource, written.Object, false, metav1.DeletePropagationBackground); deleteErr != nil {
			return errors.Join(err, deleteErr)
		}
		return &NotOursError{err}
	}
	if w.step = w.step.Confirmed(written.Object); len(w.step.Warnings) == 0 {
		w.step.Warnings = written.Warnings
	}
	w.written = written.Object
	w.Reader.Wrote(w.step.Object.Resource, written.Object)
	return nil
}

// prepare does what must come just before the write.
func (w *stepWriter) prepare(ctx context.Context) error {
	if w.step.Deferred && w.step.Live != nil {
		// Only now can the server tell whether it takes a recreation, and accepts the replacement.
		if err := w.retrying(ctx, func() error {
			return w.revise(ctx, func(v *snapshot.View) (plan.Step, error) {
				tried, _, err := w.plan.Try(w.step, v)
				return tried, err
			})
		}); err != nil {
			return err
		}
	}
	if err := w.expandPVCs(ctx); err != nil {
		return err
	}
	if w.step.Action == result.Recreated {
		return w.deleteOld(ctx)
	}
	if w.step.HandOver != nil {
		return w.handOverReplicas(ctx)
	}
	return nil
}

func (w *stepWriter) revise(ctx context.Context, decide func(*snapshot.View) (plan.Step, error)) error {
	revised, err := read.For(ctx, w.Reader, decide)
	if err == nil {
		w.step = revised
	}
	return err
}

// create writes an object that must not exist yet. An apply that names a version
// creates the object if there is none, and is otherwise refused as out of date.
func (w *stepWriter) create(ctx context.Context) (cluster.Written, error) {
	resource, body := w.step.Object.Resource, desired.Editable(w.step.WithKept(w.step.Body))
	body.SetResourceVersion("1")
	written, err := w.apply(ctx, resource, body, true)
	if !apierrors.IsConflict(err) {
		return written, err
	}
	live, readErr := w.Reader.Get(ctx, w.step.Ref(), resource)
	if live == nil {
		return written, cmp.Or(readErr, err)
	}
	appeared, err := w.plan.Appeared(w.step, live)
	if err != nil {
		return written, &NotOursError{err}
	}
	if w.step = appeared; appeared.Action == result.Adopted {
		adopted := adopt.Object{Desired: appeared.Object, Live: live}
		w.step.Entry = adopted.Noted(appeared.Entry, w.revision)
		if err := w.Adopt(ctx, adopted); err != nil {
			return written, err
		}
	}
	if w.step.KeptFields() != nil {
		// The body is applied once the kept fields are safe from it.
		return written, nil
	}
	return w.update(ctx)
}

func (w *stepWriter) update(ctx context.Context) (cluster.Written, error) {
	for cleared := false; ; {
		written, err := w.apply(ctx, w.step.Object.Resource, w.step.Body, w.step.Force)
		if conflicts := apierr.Conflicts(err); len(conflicts) > 0 && !w.step.Force {
			err = w.revise(ctx, func(v *snapshot.View) (plan.Step, error) { return w.plan.ResolveConflicts(w.step, conflicts, v) })
		} else if field := w.step.StrategyToClear(err); field != "" && !cleared {
			cleared, err = true, w.clearStrategy(ctx, field)
		} else {
			return written, err
		}
		if err != nil {
			return written, err
		}
	}
}

// retrying sits out a webhook that is down, and gives a refusal that was deferred
// the time to clear. Any other denial is final.
func (w *stepWriter) retrying(ctx context.Context, request func() error) error {
	for failures, start := 1, time.Now(); ; failures++ {
		err := w.Diagnoser.OutwaitWebhook(ctx, request)
		lags := w.step.Deferred && w.mayLag(err) && time.Since(start) < read.CatchUpTime
		// The place may be one that this run has just freed: the old object's, or an old revision's.
		freed := w.step.Action == result.Recreated || w.step.Object.Kind() == kinds.Secret && w.plan.Quota.Name != ""
		recounts := freed && apierr.IsCountQuotaFull(w.step.Object.Resource, err) && time.Since(start) < recountTime
		if !lags && !recounts {
			return err
		}
		if cause := cluster.Sleep(ctx, cluster.Backoff(failures)); cause != nil {
			return fmt.Errorf("%w (%w)", err, cause)
		}
	}
}

func (w *stepWriter) mayLag(err error) bool {
	if apierr.Contains(err, "admission webhook") || plan.IsRefusal(err) {
		return false
	}
	redefined := kinds.IsCustom(w.step.Object.Kind()) && w.Reader.Stream(w.step.Ref()) != nil
	return apierrors.IsNotFound(err) || apierr.IsAdmissionDenial(err) || apierr.IsMalformed(err) && redefined
}
