package gate

import (
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"berth.dev/berth/health"
	"berth.dev/berth/internal/poller"
)

// judge brings one entry's status up to date.
func (g *Gate) judge(e *entry) {
	view := e.Stream.Lookup(poller.Named(e.Ref.Namespace, e.Ref.Name), &e.own)
	around := &surroundings{gate: g, observer: &e.related}
	now := g.config.Client.Now()
	verdict := g.verdictOf(e, view, around, now)

	g.setLoading(e, around.loading)
	e.status.ReadErr, e.status.AsOf = view.Err, view.AsOf
	if !around.loading {
		verdict = g.withLogs(e, withDeadline(e, verdict, now))
		g.noteProgress(e, verdict, view.Object(), now)
		e.status.Verdict, e.status.Live, e.judged = verdict, view.Object(), true
		g.recheckAt(e, verdict.Recheck, now)
	} else {
		holdFor(e, verdict)
	}

	waiting := g.config.Waits && (!e.judged || !e.status.Verdict.State.Passes())
	e.own.Waiting.Store(waiting)
	e.related.Waiting.Store(waiting)
	if waiting && !around.loading {
		e.Stream.Follow()
		for _, stream := range around.streams {
			stream.Follow()
		}
	}
}

// holdFor deals with a verdict that was reached while an answer was on its
// way. It can neither pass nor fail the object, and it does not replace one
// that says the object is held already, which may name a cause.
func holdFor(e *entry, provisional health.Verdict) {
	if e.judged && !e.status.Verdict.State.Passes() {
		return
	}
	if provisional.State != health.Pending {
		provisional = health.Verdict{State: health.Pending, Reason: "Checking", Message: "the objects it depends on are being read"}
	}
	e.status.Verdict = provisional
}

func (g *Gate) verdictOf(e *entry, view poller.View, around *surroundings, now time.Time) health.Verdict {
	live := view.Object()
	switch {
	case e.NoWait != "":
		return health.Verdict{State: health.Unverified, Reason: "NotAwaited", Message: e.NoWait}
	case !view.Known && apierrors.IsForbidden(view.Err):
		return health.Verdict{State: health.Unverified, Reason: "Forbidden", Message: view.Err.Error()}
	case !view.Known && view.Err != nil:
		return health.Verdict{State: health.Pending, Reason: "NotRead", Message: "its state could not be read"}
	case !view.Known:
		around.loading = true
		return health.Verdict{}
	case live == nil, e.Ref.GroupKind() == jobKind && live.GetDeletionTimestamp() != nil:
		return g.vanished(e, view, around)
	}
	verdict := g.config.Judge.Assess(live, health.Situation{
		Now: now, Written: e.Written, Before: e.Before, Progress: g.progressFor(e),
		Grace: g.config.Grace, Settle: g.config.Settle, Expired: g.expired,
		Resource: e.Stream.Query().Resource.Plural, NoStatusSubresource: e.Stream.Query().Resource.NoStatus, Cluster: around,
	})
	e.status.Completed = e.Ref.GroupKind() == jobKind && verdict.State == health.Ready
	if healedBy := e.added.Add(g.config.Grace); e.Healing && verdict.State == health.Failed && now.Before(healedBy) && !g.expired {
		verdict.State, verdict.Recheck = health.Pending, healedBy
	}
	return verdict
}

func (g *Gate) progressFor(e *entry) time.Time {
	if g.config.Waits && e.added.After(g.progress) {
		return e.added
	}
	return g.progress
}

// withDeadline applies an object's own timeout.
func withDeadline(e *entry, verdict health.Verdict, now time.Time) health.Verdict {
	if e.Timeout == 0 || verdict.State != health.Pending {
		return verdict
	}
	deadline := e.added.Add(e.Timeout)
	if !now.Before(deadline) {
		verdict.State = health.Failed
		verdict.Message = fmt.Sprintf("%s, after its own timeout of %s", verdict.Message, e.Timeout)
	} else if verdict.Recheck.IsZero() || deadline.Before(verdict.Recheck) {
		verdict.Recheck = deadline
	}
	return verdict
}

// noteProgress restarts the grace period when an object becomes ready for the
// first time, or has more ready replicas than ever in this run. A replica that
// keeps coming and going is no progress.
func (g *Gate) noteProgress(e *entry, verdict health.Verdict, live *unstructured.Unstructured, now time.Time) {
	if !g.config.Waits || live == nil {
		return
	}
	var best int64
	for _, counter := range []string{"readyReplicas", "numberReady", "succeeded"} {
		n, _, _ := unstructured.NestedInt64(live.Object, "status", counter)
		best += n
	}
	if verdict.State == health.Ready {
		best++
	}
	if e.judged && best > e.replicas {
		g.progress = now
	}
	e.replicas = max(e.replicas, best)
}

func (g *Gate) recheckAt(e *entry, when, now time.Time) {
	if e.timer != nil {
		e.timer.Stop()
	}
	if g.config.Waits && !when.IsZero() {
		e.timer = time.AfterFunc(max(when.Sub(now), 10*time.Millisecond), func() { g.mark(e) })
	}
}

func (g *Gate) setLoading(e *entry, loading bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	count(&g.loading, &e.loading, loading)
}

// count sets a flag and keeps the total of such flags in step.
func count(total *int, flag *bool, value bool) {
	if *flag {
		*total--
	}
	if *flag = value; value {
		*total++
	}
}
