package apply

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"berth.dev/berth/health"
	"berth.dev/berth/internal/gate"
	"berth.dev/berth/inventory"
	"berth.dev/berth/object"
)

const (
	// longWait is when the objects that have passed begin to be watched too.
	longWait = time.Second
	// signOutTime is how long credentials may be refused before the wait ends.
	// An exec plugin or a token file has a new token well within it.
	signOutTime = 10 * time.Second
)

// watch holds a job's items before the gate and keeps count of how they stand.
type watch struct {
	job   *job
	gate  *gate.Gate
	items map[object.Ref]*item
	// unwritten holds the items whose verdict says whether they may be written.
	unwritten map[*item]bool
	stop      context.CancelFunc
	tick      *time.Ticker

	// explains says that causes and logs are shown, not only states.
	explains         bool
	passing, failing int
	// refusedSince is when reads began to fail for want of credentials.
	refusedSince time.Time
	signedOut    error
}

func (j *job) newWatch(ctx context.Context, config gate.Config) *watch {
	// The gate outlives ctx, since the last look comes after time has run out.
	life, stop := context.WithCancel(context.WithoutCancel(ctx))
	config.Passed = j.lastPassed()
	return &watch{job: j, explains: config.Logs, gate: gate.New(life, config), items: map[object.Ref]*item{}, unwritten: map[*item]bool{}, stop: stop, tick: time.NewTicker(longWait)}
}

// lastPassed returns when the run before this one ended, if it found everything ready.
func (j *job) lastPassed() time.Time {
	for _, revision := range slices.Backward(j.record.Revisions) {
		if revision.Outcome == inventory.Ready {
			return revision.Finished
		}
		// The latest may be this run's own.
		if j.lease == nil || revision.Number != j.record.Latest().Number {
			break
		}
	}
	return time.Time{}
}

func (w *watch) close() {
	w.stop()
	w.tick.Stop()
}

func targetOf(it *item) gate.Target {
	target := gate.Target{Ref: it.ref, Stream: it.stream, UID: it.entry.UID, Completed: it.entry.Completed}
	target.Desired, target.MustFinish = it.desired.Unstructured, it.entry.Hook && it.ref.GroupKind() == podKind
	if it.entry.NoWait {
		target.NoWait = "an annotation turns waiting off"
	}
	return target
}

func (w *watch) add(it *item, target gate.Target) {
	w.items[it.ref] = it
	w.unwritten[it] = target.Unwritten
	w.gate.Add(target)
}

// remove takes an item that was held before its write away from the gate.
func (w *watch) remove(it *item) {
	w.gate.Remove(it.ref)
	delete(w.items, it.ref)
	delete(w.unwritten, it)
	it.status = gate.Status{}
}

func (w *watch) wake() <-chan struct{} { return w.gate.Wake() }

// long receives at intervals once the wait has lasted a while.
func (w *watch) long() <-chan time.Time { return w.tick.C }

func (w *watch) followAll() {
	w.gate.FollowAll()
	for _, it := range w.items {
		if err := it.status.ReadErr; apierrors.IsUnauthorized(err) {
			if w.refusedSince.IsZero() {
				w.refusedSince = time.Now()
			} else if time.Since(w.refusedSince) > signOutTime {
				w.signedOut = fmt.Errorf("the wait ended early: %w", err)
			}
			return
		}
	}
	w.refusedSince = time.Time{}
}

// update takes in the gate's news and returns the items that it concerns.
func (w *watch) update() []*item {
	var changed []*item
	for _, status := range w.gate.Update() {
		it := w.items[status.Ref]
		changed = append(changed, it)
		w.learnSecretsFor(status)
		if status.Fight != it.status.Fight {
			w.job.emit(Event{Note: it.ref.Kind + "/" + it.ref.Name + ": " + status.Fight})
		}
		w.count(it, -1)
		if it.status = status; !w.isCleared(it) {
			w.count(it, 1)
			w.job.announce(it)
		}
	}
	return changed
}

// isCleared reports whether an item that was held before its write may now be written.
func (w *watch) isCleared(it *item) bool { return w.unwritten[it] && it.status.Verdict.State.Passes() }

func (w *watch) count(it *item, by int) {
	if fails(it, w.job.opts) {
		w.failing += by
	} else if it.status.Verdict.State.Passes() {
		w.passing += by
	}
}

// decided reports whether the gate has its answer for so many items.
func (w *watch) decided(total int) bool {
	return w.failing > 0 || w.passing == total || w.signedOut != nil
}

// await returns when the gate has its answer or ctx ends.
func (w *watch) await(ctx context.Context) {
	for w.update(); !w.decided(len(w.items)) && ctx.Err() == nil; w.update() {
		select {
		case <-w.wake():
		case <-w.long():
			w.followAll()
		case <-ctx.Done():
		}
	}
}

// finish takes the last look, which gives every item its final status.
func (w *watch) finish(ctx context.Context) {
	look, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastLookTimeout)
	defer cancel()
	w.finishWithin(look, expired(ctx))
}

func (w *watch) finishWithin(ctx context.Context, expired bool) {
	w.gate.Finish(ctx, expired)
	for ref, it := range w.items {
		it.status = w.gate.Status(ref)
		w.learnSecretsFor(it.status)
		if it.status.Verdict.State != health.Unverified {
			it.entry.Completed = it.status.Completed || it.entry.Hook && it.entry.Completed
		}
	}
}

func (w *watch) learnSecretsFor(status gate.Status) {
	if w.explains && (len(status.Verdict.Causes) > 0 || status.Verdict.State == health.Failed) {
		w.job.shareHistory()
	}
}

// err returns why the wait was cut short, other than by running out of time.
func (w *watch) err(ctx context.Context) error {
	if w.signedOut != nil || expired(ctx) {
		return w.signedOut
	}
	return context.Cause(ctx)
}

func firstLine(err error) string {
	var input *object.InputError
	if errors.As(err, &input) {
		err = input.Err
	}
	line, _, _ := strings.Cut(err.Error(), "\n")
	return line
}
