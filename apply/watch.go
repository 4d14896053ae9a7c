package apply

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"berth.dev/berth/health"
	"berth.dev/berth/internal/gate"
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
	stop  context.CancelFunc
	tick  *time.Ticker

	passing, failing int
	// refusedSince is when reads began to fail for want of credentials.
	refusedSince time.Time
	signedOut    error
}

func (j *job) newWatch(ctx context.Context, config gate.Config) *watch {
	// The gate outlives ctx, since the last look comes after time has run out.
	life, stop := context.WithCancel(context.WithoutCancel(ctx))
	return &watch{job: j, gate: gate.New(life, config), items: map[object.Ref]*item{}, stop: stop, tick: time.NewTicker(longWait)}
}

func (w *watch) close() {
	w.stop()
	w.tick.Stop()
}

func targetOf(it *item) gate.Target {
	target := gate.Target{Ref: it.ref, Stream: it.stream, UID: it.entry.UID, Completed: it.entry.Completed}
	if it.entry.NoWait {
		target.NoWait = "an annotation turns waiting off"
	}
	return target
}

func (w *watch) add(it *item, target gate.Target) {
	w.items[it.ref] = it
	w.gate.Add(target)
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
				w.signedOut = fmt.Errorf("the cluster no longer accepts the credentials: %w; log in and run \"berth status --wait\"", err)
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
		w.count(it, -1)
		it.status = status
		w.count(it, 1)
		w.job.announce(it)
		changed = append(changed, it)
	}
	return changed
}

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
		if it.status.Verdict.State != health.Unverified {
			it.entry.Completed = it.status.Completed
		}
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
