// Package remove carries out the decisions of package prune.
package remove

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.dev/berth/apply/internal/kinds"
	"berth.dev/berth/apply/internal/outcome"
	"berth.dev/berth/apply/internal/progress"
	"berth.dev/berth/apply/internal/prune"
	"berth.dev/berth/apply/internal/read"
	"berth.dev/berth/apply/internal/snapshot"
	"berth.dev/berth/apply/internal/write"
	"berth.dev/berth/apply/result"
	"berth.dev/berth/health"
	"berth.dev/berth/internal/apierr"
	"berth.dev/berth/internal/discovery"
	"berth.dev/berth/internal/lists"
	"berth.dev/berth/internal/parallel"
	"berth.dev/berth/object"
)

// maxRereads bounds the attempts to delete exactly the version that was checked.
// An object that changes all the time is then deleted by its UID.
const maxRereads = 3

// Remover is what a removal works with.
type Remover struct {
	Reader   *read.Reader
	Writer   write.Writer
	Reporter *progress.Reporter
	// BeforeDenial is called before an API error is shown, which may quote a Secret.
	BeforeDenial func()
}

// Removal is the deletion of one request's candidates.
type Removal struct {
	Remover

	request   prune.Request
	decisions prune.Decisions
	// rows are in the order of the candidates.
	rows  []*outcome.Row
	index map[object.Ref]int
}

// Start decides, as of now, what becomes of each candidate. Their rows are kept up to date from here on.
func (r Remover) Start(ctx context.Context, request prune.Request, rows []*outcome.Row) (*Removal, error) {
	removal := &Removal{Remover: r, request: request, rows: rows, index: map[object.Ref]int{}}
	for i, row := range rows {
		removal.index[row.Ref] = i
	}
	return removal, removal.decide(ctx)
}

// IsPending reports whether a row's object has yet to be deleted or released.
func IsPending(row *outcome.Row) bool {
	return !row.Leaves && (row.Action == result.Pruned || row.Action == result.Skipped)
}

// KeepPending keeps the objects that have yet to be deleted or released.
func KeepPending(rows []*outcome.Row, reason string) {
	for _, row := range lists.Filter(rows, IsPending) {
		row.Action, row.Note = result.Kept, reason
	}
}

// decide may keep an object that was to go, and never deletes one that was to stay.
func (r *Removal) decide(ctx context.Context) error {
	decisions, err := read.For(ctx, r.Reader, func(v *snapshot.View) (prune.Decisions, error) { return prune.Decide(r.request, v) })
	if err != nil {
		return err
	}
	r.decisions = decisions
	r.Reporter.Note(decisions.Notes...)
	for i, d := range decisions.All {
		if row := r.rows[i]; IsPending(row) && row.Verdict.State == "" {
			shown := row.Diff
			if *row = *d.Row(false); d.Verdict == prune.Delete {
				row.Diff = shown
			}
		}
	}
	return nil
}

func (r *Removal) decision(row *outcome.Row) prune.Decision { return r.decisions.All[r.index[row.Ref]] }

func (r *Removal) row(d prune.Decision) *outcome.Row { return r.rows[r.index[d.Entry.Ref]] }

// Run releases and deletes all but one object, batch by batch. One that is refused
// does not stop the others, unless they may be what it depends on.
func (r *Removal) Run(ctx context.Context, awaits bool, except object.Ref) error {
	errs := []error{r.Request(ctx, lists.Filter(r.rows, func(row *outcome.Row) bool { return row.Action == result.Skipped }))}
	var (
		stuck     []prune.Decision
		unreached bool
	)
	batches := r.decisions.Batches()
	for i, batch := range batches {
		rows := lists.Filter(lists.Map(batch, r.row), func(row *outcome.Row) bool { return row.Ref != except })
		layer := kinds.LayerOf(batch[0].Entry.GroupKind())
		if ctx.Err() != nil || len(stuck) > 0 && layer == kinds.Foundation || slices.ContainsFunc(stuck, prune.Decision.NeedsController) {
			KeepPending(rows, "the deletions before it did not finish")
			unreached = true
			continue
		}
		// Every deletion is requested before any is awaited, since one object may go
		// only with another, as a PVC does with the workload that mounts it.
		errs = append(errs, r.Request(ctx, rows), r.Await(ctx, rows, awaits || layer == kinds.Custom && i < len(batches)-1))
		stuck = append(stuck, lists.Filter(batch, func(d prune.Decision) bool { return r.row(d).Verdict.State != "" })...)
	}
	if unreached && len(stuck) == 0 || len(stuck) > 0 && !outcome.Expired(ctx) {
		errs = append(errs, context.Cause(ctx))
	}
	return errors.Join(errs...)
}

// Request asks the server to delete or release the very versions that were checked.
// One that has changed since is judged again: it may have been adopted by another
// instance, or marked to be kept, during a long wait.
func (r *Removal) Request(ctx context.Context, rows []*outcome.Row) error {
	var errs []error
	for rereads := 0; ; rereads++ {
		var (
			mu      sync.Mutex
			changed []*outcome.Row
		)
		errs = append(errs, parallel.Each(lists.Filter(rows, IsPending), func(row *outcome.Row) error {
			gone, err := r.send(ctx, r.decision(row), rereads < maxRereads)
			if (apierrors.IsConflict(err) || apierr.IsUnserved(err)) && rereads <= maxRereads {
				if err = r.Reader.Refresh(ctx, row.Ref); err == nil {
					mu.Lock()
					defer mu.Unlock()
					changed = append(changed, row)
					return nil
				}
			}
			if err != nil || gone {
				return r.end(ctx, row, err)
			}
			row.Verdict = read.Terminating(r.decision(row).Live)
			return nil
		}))
		if rows = changed; len(rows) == 0 {
			return errors.Join(errs...)
		}
		if err := r.decide(ctx); err != nil {
			return errors.Join(append(errs, parallel.Each(rows, func(row *outcome.Row) error { return r.end(ctx, row, err) }))...)
		}
		for _, row := range lists.Filter(rows, func(row *outcome.Row) bool { return !IsPending(row) }) {
			if d := r.decision(row); d.Blocked {
				errs = append(errs, r.end(ctx, row, errors.New(d.Reason)))
			} else {
				r.Reporter.Object(row)
			}
		}
	}
}

func (r *Removal) send(ctx context.Context, d prune.Decision, exact bool) (gone bool, err error) {
	if d.Verdict == prune.Release {
		return true, r.Writer.Release(ctx, d)
	}
	return r.Writer.Delete(ctx, d.Resource, d.Live, exact, metav1.DeletePropagationBackground)
}

// Await waits for the objects that are being deleted or, if told not to, takes them for gone.
func (r *Removal) Await(ctx context.Context, rows []*outcome.Row, awaits bool) error {
	return parallel.Each(lists.Filter(rows, IsPending), func(row *outcome.Row) error {
		live := r.decision(row).Live
		if !awaits || live == nil {
			return r.end(ctx, row, nil)
		}
		r.Reporter.Object(row)
		return r.end(ctx, row, r.Reader.AwaitGone(ctx, live))
	})
}

func (r *Removal) end(ctx context.Context, row *outcome.Row, err error) error {
	defer r.Reporter.Object(row)
	if err == nil {
		row.Leaves, row.Verdict = true, health.Verdict{}
		return nil
	}
	row.Action, row.Note = result.Kept, "it stays in the inventory"
	if ctx.Err() != nil {
		row.SetVerdict(health.Pending, "Terminating", err.Error())
		return nil
	}
	// An admission webhook's denial may quote the object, or an earlier form of it.
	if r.BeforeDenial(); row.Ref.GroupKind() == kinds.Secret {
		_, _ = r.Writer.Client.Get(ctx, discovery.Secrets, row.Ref.Namespace, row.Ref.Name)
	}
	row.SetVerdict(health.Failed, "NotDeleted", err.Error())
	return fmt.Errorf("deleting %s: %w", row.Ref, err)
}

// Blocked returns why objects were kept that should have gone.
func (r *Removal) Blocked() error {
	return errors.Join(lists.Map(r.decisions.All, func(d prune.Decision) error {
		if !d.Blocked || r.row(d).Verdict.State != "" {
			return nil
		}
		return fmt.Errorf("deleting %s: %s", d.Entry.Ref, d.Reason)
	})...)
}
