// Package wait holds objects before the gate, and keeps their rows up to date.
package wait

import (
	"context"
	"fmt"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"berth.dev/berth/apply/internal/kinds"
	"berth.dev/berth/apply/internal/outcome"
	"berth.dev/berth/apply/internal/progress"
	"berth.dev/berth/apply/internal/restart"
	"berth.dev/berth/health"
	"berth.dev/berth/internal/gate"
	"berth.dev/berth/internal/lists"
	"berth.dev/berth/internal/poller"
	"berth.dev/berth/object"
)

const (
	// LastCheckTimeout bounds the reads for a final report after time ran out.
	LastCheckTimeout = 2 * time.Second
	// longWait is when the objects that have passed begin to be watched too.
	longWait = time.Second
	// unauthorizedTime is how long credentials may be refused before the wait ends.
	// An exec plugin or a token file has a new token well within it.
	unauthorizedTime = 10 * time.Second
)

// Config is what a wait works with.
type Config struct {
	Gate     gate.Config
	Strict   bool
	Reporter *progress.Reporter
	// BeforeCause is called before a cause or a log is shown, which may quote a Secret.
	BeforeCause func()
}

// Watch is not safe for concurrent use.
type Watch struct {
	config Config
	gate   *gate.Gate
	rows   map[object.Ref]*outcome.Row
	// unwritten holds the rows whose verdict says whether they may be written.
	unwritten map[*outcome.Row]bool
	conflicts map[object.Ref]string
	stop      context.CancelFunc
	tick      *time.Ticker

	passing, failing int
	// refusedSince is when reads began to fail for want of credentials.
	refusedSince time.Time
	unauthorized error
}

// New returns an empty watch, which must be closed.
func New(ctx context.Context, config Config) *Watch {
	// The gate outlives ctx, since the last check comes after time has run out.
	life, stop := context.WithCancel(context.WithoutCancel(ctx))
	return &Watch{
		config: config, gate: gate.New(life, config.Gate), stop: stop, tick: time.NewTicker(longWait),
		rows: map[object.Ref]*outcome.Row{}, unwritten: map[*outcome.Row]bool{}, conflicts: map[object.Ref]string{},
	}
}

// Close ends the watch.
func (w *Watch) Close() {
	w.stop()
	w.tick.Stop()
}

// Target returns how the gate is to judge a row's object.
func Target(row *outcome.Row, stream *poller.Stream) gate.Target {
	target := gate.Target{
		Ref: row.Ref, Stream: stream, UID: row.Entry.UID, Completed: row.Entry.Completed,
		Desired: row.Desired.Unstructured, MustFinish: row.Entry.Hook && row.Ref.GroupKind() == kinds.Pod,
		LostBackends: (*health.Backends)(row.Entry.LostBackends), Expanding: row.Entry.Expanding,
	}
	if row.Entry.NoWait {
		target.NoWait = "an annotation turns waiting off"
	}
	return target
}

// Add begins to judge a row's object.
func (w *Watch) Add(row *outcome.Row, target gate.Target) {
	if w.rows[row.Ref] = row; target.Unwritten {
		w.unwritten[row] = true
	}
	w.gate.Add(target)
}

// Remove takes a row that was held before its write away from the gate.
func (w *Watch) Remove(row *outcome.Row) {
	w.gate.Remove(row.Ref)
	delete(w.rows, row.Ref)
	delete(w.unwritten, row)
	row.Verdict = health.Verdict{}
}

// Drop takes a row away from the gate, whatever its verdict.
func (w *Watch) Drop(row *outcome.Row) {
	w.count(row, -1)
	w.Remove(row)
}

// IsCleared reports whether an object that was held before its write may now be written.
func (w *Watch) IsCleared(row *outcome.Row) bool {
	return w.unwritten[row] && row.Verdict.State.Passes()
}

// Wake receives when Update has something to do.
func (w *Watch) Wake() <-chan struct{} { return w.gate.Wake() }

// Tick receives at intervals once the wait has lasted a while. FollowAll is then due.
func (w *Watch) Tick() <-chan time.Time { return w.tick.C }

// FollowAll watches the objects that have passed too, and notices credentials that stay refused.
func (w *Watch) FollowAll() {
	w.gate.FollowAll()
	for _, row := range w.rows {
		if apierrors.IsUnauthorized(row.ReadErr) {
			if w.refusedSince.IsZero() {
				w.refusedSince = time.Now()
			} else if time.Since(w.refusedSince) > unauthorizedTime {
				w.unauthorized = fmt.Errorf("the wait ended early: %w", row.ReadErr)
			}
			return
		}
	}
	w.refusedSince = time.Time{}
}

// Update takes in the gate's news and returns the rows that it concerns. The
// caller may revise each verdict before it is reported.
func (w *Watch) Update(revise func(row *outcome.Row, before health.Verdict)) []*outcome.Row {
	return lists.Map(w.gate.Update(), func(news gate.Status) *outcome.Row {
		row := w.rows[news.Ref]
		before := row.Verdict
		w.count(row, -1)
		if w.take(row, news); revise != nil {
			revise(row, before)
		}
		if news.Conflict != w.conflicts[row.Ref] {
			w.conflicts[row.Ref] = news.Conflict
			w.config.Reporter.Say(row.Ref.Kind + "/" + row.Ref.Name + ": " + news.Conflict)
		}
		if !w.IsCleared(row) {
			w.count(row, 1)
			w.config.Reporter.Object(row)
		}
		return row
	})
}

func (w *Watch) take(row *outcome.Row, news gate.Status) {
	if w.config.Gate.Logs && (len(news.Verdict.Causes) > 0 || news.Verdict.State == health.Failed) {
		w.config.BeforeCause()
	}
	row.Verdict, row.Live, row.ReadErr, row.AsOf = news.Verdict, news.Live, news.ReadErr, news.AsOf
	old := row.Entry.OldConfig
	if old == nil || old.Reason == "" || row.Verdict.State != health.Ready || row.Live == nil || restart.TemplateHash(row.Live) != old.Template {
		return
	}
	row.SetVerdict(health.Unverified, "OldConfiguration", old.Reason)
	row.Verdict.Next = []string{"kubectl", "-n", row.Ref.Namespace, "rollout", "restart", strings.ToLower(row.Ref.Kind) + "/" + row.Ref.Name}
}

func (w *Watch) count(row *outcome.Row, by int) {
	if row.Fails(w.config.Strict) {
		w.failing += by
	} else if row.Verdict.State.Passes() {
		w.passing += by
	}
}

// Decided reports whether the gate has its answer for so many objects.
func (w *Watch) Decided(total int) bool {
	return w.failing > 0 || w.passing == total || w.unauthorized != nil
}

// Await returns when the gate has its answer or ctx ends.
func (w *Watch) Await(ctx context.Context) {
	for w.Update(nil); !w.Decided(len(w.rows)) && ctx.Err() == nil; w.Update(nil) {
		select {
		case <-w.Wake():
		case <-w.Tick():
			w.FollowAll()
		case <-ctx.Done():
		}
	}
}

// Finish makes the last check of a wait, which gives every row its final verdict.
func (w *Watch) Finish(ctx context.Context) {
	last, cancel := context.WithTimeout(context.WithoutCancel(ctx), LastCheckTimeout)
	defer cancel()
	w.Check(last, outcome.Expired(ctx))
}

// Check gives every row its verdict as of now. expired says that the time for waiting ran out.
func (w *Watch) Check(ctx context.Context, expired bool) {
	w.gate.Finish(ctx, expired)
	for ref, row := range w.rows {
		news := w.gate.Status(ref)
		if w.take(row, news); row.Verdict.State != health.Unverified {
			row.Entry.Completed = news.Completed || row.Entry.Hook && row.Entry.Completed
		}
		if row.Verdict.State == health.Ready || row.Verdict.Reason == "NoMatchingPods" {
			row.Entry.LostBackends, row.Entry.Expanding = nil, false
		}
		if old := row.Entry.OldConfig; old != nil && row.Verdict.State == health.Ready && row.Live != nil && restart.TemplateHash(row.Live) != old.Template {
			row.Entry.OldConfig = nil
		}
	}
}

// Err returns why the wait was cut short, other than by running out of time.
func (w *Watch) Err(ctx context.Context) error {
	if w.unauthorized != nil || outcome.Expired(ctx) {
		return w.unauthorized
	}
	return context.Cause(ctx)
}
