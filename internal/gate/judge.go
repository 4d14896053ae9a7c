package gate

import (
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"berth.dev/berth/health"
	"berth.dev/berth/internal/fieldset"
	"berth.dev/berth/internal/poller"
)

// judge brings one entry's status up to date.
func (g *Gate) judge(e *entry) {
	if g.entries[e.Ref] != e {
		return
	}
	var view poller.View
	if !e.Unwritten {
		view = e.Stream.Lookup(poller.Named(e.Ref.Namespace, e.Ref.Name), &e.own)
	}
	e.related.Reset()
	related := &relatedObjects{gate: g, observer: &e.related, asker: e}
	now := g.config.Client.Now()
	if e.healing {
		e.healed = now
	}
	verdict := g.verdictOf(e, view, related, now)
	e.healing = verdict.Healing || e.healing && related.loading
	g.detectConflicts(e, view.Object(), now)

	g.setLoading(e, related.loading)
	e.status.ReadErr, e.status.AsOf = view.Err, view.AsOf
	rereading := !related.loading && g.needsReread(e, verdict, view, related, now)
	if rereading {
		verdict = e.status.Verdict
		verdict.Recheck = time.Time{}
	}
	if related.loading {
		keepPending(e, verdict)
	} else {
		g.accept(e, verdict, view.Object(), now)
	}
	delete(g.busy, e)
	if related.loading || rereading || e.fetching || e.observing {
		g.busy[e] = struct{}{}
	}
	g.recheck(e, now)
	g.follow(e, related)
}

func (g *Gate) accept(e *entry, verdict health.Verdict, live *unstructured.Unstructured, now time.Time) {
	verdict = withDeadline(e, verdict, now)
	if !g.config.Recovers {
		verdict = keepFailure(e, verdict)
	}
	verdict = withConflictWarning(e, g.withLogs(e, verdict))
	g.noteProgress(e, verdict, live, now)
	e.status.Verdict, e.status.Live, e.judged = verdict, live, true
}

// follow watches the streams that an entry is waiting on.
func (g *Gate) follow(e *entry, related *relatedObjects) {
	waiting := g.config.Waits && (!e.judged || !e.status.Verdict.State.Passes())
	e.own.Waiting.Store(waiting)
	e.related.Waiting.Store(waiting)
	if e.lastRead = nil; len(related.streams) > 0 {
		e.lastRead = related
	}
	if waiting && !related.loading {
		related.follow()
	}
	if e.observing || waiting && !related.loading && !e.Unwritten {
		e.Stream.Follow()
	}
}

// keepFailure makes a failure final. The run has stopped for it, and a crashed
// container that happens to be running again at the last check changes nothing.
func keepFailure(e *entry, verdict health.Verdict) health.Verdict {
	if e.judged && e.status.Verdict.State == health.Failed && verdict.State != health.Failed {
		return e.status.Verdict
	}
	return verdict
}

// keepPending handles a verdict that was reached while a read was in flight. It can neither pass
// nor fail the object, and it does not replace an earlier pending or failed verdict, which may name
// a cause.
func keepPending(e *entry, provisional health.Verdict) {
	if e.judged && !e.status.Verdict.State.Passes() {
		return
	}
	if provisional.State != health.Pending {
		provisional = health.Verdict{State: health.Pending, Reason: "Checking", Message: "the objects it depends on are being read"}
	}
	e.status.Verdict = provisional
}

func (g *Gate) verdictOf(e *entry, view poller.View, related *relatedObjects, now time.Time) health.Verdict {
	live := view.Object()
	switch {
	case e.Unwritten:
		s := g.situation(e, related, now)
		s.Supplied = g.config.Applied
		return health.AssessUnwritten(e.Desired, s)
	case e.NoWait != "":
		return health.Verdict{State: health.Unverified, Reason: "NotAwaited", Message: e.NoWait}
	case !view.Known && apierrors.IsForbidden(view.Err):
		return health.Verdict{State: health.Unverified, Reason: "Forbidden", Message: view.Err.Error()}
	case !view.Known && view.Err != nil:
		return health.Verdict{State: health.Pending, Reason: "NotRead", Message: "its state could not be read"}
	case !view.Known:
		related.loading = true
		return health.Verdict{}
	case live == nil, e.Ref.GroupKind() == jobKind && live.GetDeletionTimestamp() != nil:
		return g.judgeMissing(e, view, related)
	}
	var compared health.Verdict
	if e.Compare != nil {
		if compared = e.Compare(live, related); !compared.State.Passes() {
			return compared
		}
	}
	verdict := g.assess(e, live, related, now)
	if compared.State == health.Unverified && verdict.State.Passes() {
		return compared
	}
	if healedBy := e.added.Add(g.config.Grace); e.DependencyChanged && verdict.State == health.Failed && now.Before(healedBy) && !g.expired {
		verdict.State, verdict.Recheck = health.Pending, healedBy
	}
	return verdict
}

func (g *Gate) assess(e *entry, live *unstructured.Unstructured, related *relatedObjects, now time.Time) health.Verdict {
	s, resource := g.situation(e, related, now), e.Stream.Query().Resource
	s.Resource, s.NoStatusSubresource = resource.Plural, resource.NoStatus
	verdict := g.config.Judge.Assess(live, s)
	// References that a passing run has checked are not checked again, which saves requests.
	if verdict.State.Passes() && (!e.Written.IsZero() || s.Passed.IsZero()) && health.HidesMissingReferences(e.Ref.GroupKind()) {
		s.Supplied = g.config.InInput
		verdict = health.AssessReferences(related.fullObject(e, live), verdict, s)
	}
	if phase, _, _ := unstructured.NestedString(live.Object, "status", "phase"); e.MustFinish && phase != "Succeeded" && verdict.State == health.Ready {
		verdict = health.Verdict{State: health.Pending, Reason: "StillRunning", Message: "still running", Rule: verdict.Rule}
	}
	if e.Ref.GroupKind() == jobKind && verdict.State == health.Paused && !suspendedByInput(e.Desired, live) {
		verdict = health.Verdict{State: health.Pending, Reason: "Suspended", Message: "suspended, and not by the input: a queue such as Kueue may have yet to admit it", Rule: verdict.Rule}
	}
	e.status.Completed = (e.Ref.GroupKind() == jobKind || e.MustFinish) && verdict.State == health.Ready
	return verdict
}

// suspendedByInput goes by who set the field if the input is not at hand.
func suspendedByInput(desired, live *unstructured.Unstructured) bool {
	if desired == nil {
		return live.GetLabels()["berth.dev/instance"] == "" || fieldset.Owns(live, "berth", fieldset.Path{"spec", "suspend"})
	}
	suspended, _, _ := unstructured.NestedBool(desired.Object, "spec", "suspend")
	return suspended
}

func (g *Gate) situation(e *entry, related *relatedObjects, now time.Time) health.Situation {
	return health.Situation{
		Now: now, Written: e.Written, Before: e.Before, Progress: g.progressFor(e), Passed: g.config.Passed,
		Grace: g.config.Grace, Settle: g.config.Settle, Expired: g.expired, Cluster: related,
		Instance: related, LostBackends: e.LostBackends, Expanding: e.Expanding, Revision: e.Revision,
	}
}

func (g *Gate) progressFor(e *entry) time.Time {
	if !g.config.Waits {
		return time.Time{}
	}
	return slices.MaxFunc([]time.Time{g.progress, e.added, e.healed}, time.Time.Compare)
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

// recheck has the entry judged again when time alone may have changed something.
func (g *Gate) recheck(e *entry, now time.Time) {
	if e.timer != nil {
		e.timer.Stop()
	}
	var when time.Time
	// An answer that is on its way will have the entry judged anyway.
	if g.config.Waits && !e.loading {
		when = e.status.Verdict.Recheck
	}
	if e.observing && (when.IsZero() || e.conflicts.until.Before(when)) {
		when = e.conflicts.until
	}
	if !when.IsZero() {
		e.timer = time.AfterFunc(max(when.Sub(now), 10*time.Millisecond), func() { g.mark(e) })
	}
}

func (g *Gate) setLoading(e *entry, loading bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	e.loading = loading
}
