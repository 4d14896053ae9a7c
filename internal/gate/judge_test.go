package gate

import (
	"errors"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"berth.dev/berth/health"
	"berth.dev/berth/internal/poller"
	"berth.dev/berth/object"
)

func withStatus(apiVersion, kind string, status map[string]any) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: map[string]any{"apiVersion": apiVersion, "kind": kind, "status": status}}
}

func jobWith(condition string) *unstructured.Unstructured {
	return withStatus("batch/v1", "Job", map[string]any{"conditions": []any{map[string]any{"type": condition, "status": "True"}}})
}

// judgedAs returns an entry whose last verdict had the state, or that has had none.
func judgedAs(state health.State) *entry {
	return &entry{added: noon, judged: state != "", status: Status{Verdict: health.Verdict{State: state, Reason: "Old"}}}
}

func summary(v health.Verdict) string { return string(v.State) + " " + v.Reason }

func TestVerdictOnAnObjectThatCannotBeRead(t *testing.T) {
	job, pod := Target{Ref: object.Ref{Group: "batch", Kind: "Job"}}, Target{Ref: object.Ref{Kind: "Pod"}}
	forbidden := apierrors.NewForbidden(schema.GroupResource{Resource: "pods"}, "a", errors.New("no"))
	for name, tt := range map[string]struct {
		target             Target
		view               poller.View
		want               string
		loading, completed bool
	}{
		"not awaited":           {target: Target{NoWait: "disabled"}, want: "unverified NotAwaited"},
		"forbidden":             {target: pod, view: poller.View{Err: forbidden}, want: "unverified Forbidden"},
		"read failed":           {target: pod, view: poller.View{Err: errors.New("reset")}, want: "pending NotRead"},
		"read in flight":        {target: pod, want: " ", loading: true},
		"never seen":            {target: pod, view: poller.View{Known: true}, want: "failed NotFound"},
		"deleted":               {target: pod, view: poller.View{Known: true, Last: withStatus("v1", "Pod", nil)}, want: "failed Deleted"},
		"Job never seen":        {target: job, view: poller.View{Known: true}, want: "failed NotFound"},
		"Job in the inventory":  {target: Target{Ref: job.Ref, Completed: true}, view: poller.View{Known: true}, want: "ready Completed", completed: true},
		"Job seen to complete":  {target: job, view: poller.View{Known: true, Last: jobWith("Complete")}, want: "ready ", completed: true},
		"Job seen to fail":      {target: job, view: poller.View{Known: true, Last: jobWith("Failed")}, want: "failed JobFailed"},
		"Job last seen running": {target: job, view: poller.View{Known: true, Last: jobWith("Other")}, want: "failed OutcomeUnknown"},
	} {
		g, e := &Gate{config: Config{Judge: health.NewJudge()}}, &entry{Target: tt.target}
		related := &relatedObjects{gate: g}
		if got := summary(g.verdictOf(e, tt.view, related, noon)); got != tt.want || related.loading != tt.loading || e.status.Completed != tt.completed {
			t.Errorf("%s: got %q, loading %t, completed %t", name, got, related.loading, e.status.Completed)
		}
	}
}

func TestWhichVerdictReplacesTheLast(t *testing.T) {
	for _, tt := range []struct {
		last, next health.State
		// complete is the result once all reads have arrived, and inFlight while one has not.
		complete, inFlight string
	}{
		{"", health.Ready, "ready New", "pending Checking"},
		{"", health.Pending, "pending New", "pending New"},
		{"", health.Failed, "failed New", "pending Checking"},
		{health.Ready, health.Failed, "failed New", "pending Checking"},
		{health.Pending, health.Ready, "ready New", "pending Old"},
		{health.Pending, health.Failed, "failed New", "pending Old"},
		{health.Failed, health.Ready, "failed Old", "failed Old"},
		{health.Failed, health.Pending, "failed Old", "failed Old"},
		{health.Failed, health.Failed, "failed New", "failed Old"},
	} {
		e, next := judgedAs(tt.last), health.Verdict{State: tt.next, Reason: "New"}
		complete := summary(keepFailure(e, next))
		keepPending(e, next)
		if inFlight := summary(e.status.Verdict); complete != tt.complete || inFlight != tt.inFlight {
			t.Errorf("%q then %q: got %q, and %q with a read in flight", tt.last, tt.next, complete, inFlight)
		}
	}
}

func TestOwnTimeout(t *testing.T) {
	for name, tt := range map[string]struct {
		state, want                           health.State
		timeout, waited, recheck, wantRecheck time.Duration
	}{
		"none":            {state: health.Pending, waited: time.Hour, recheck: 9, want: health.Pending, wantRecheck: 9},
		"not reached":     {state: health.Pending, timeout: 5, waited: 4, recheck: 9, want: health.Pending, wantRecheck: 5},
		"earlier recheck": {state: health.Pending, timeout: 5, waited: 1, recheck: 3, want: health.Pending, wantRecheck: 3},
		"reached":         {state: health.Pending, timeout: 5, waited: 5, want: health.Failed},
		"passes anyway":   {state: health.Paused, timeout: 5, waited: 9, want: health.Paused},
	} {
		e := &entry{Target: Target{Timeout: tt.timeout}, added: noon}
		got := withDeadline(e, health.Verdict{State: tt.state, Recheck: noon.Add(tt.recheck)}, noon.Add(tt.waited))
		if got.State != tt.want || got.Recheck.Sub(noon) != tt.wantRecheck {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestOnlyANewHighOfReadyReplicasIsProgress(t *testing.T) {
	for name, tt := range map[string]struct {
		ready []int64
		// want is the index of the last count that is progress, or 0 if none is.
		want int
	}{
		"first count":   {[]int64{2}, 0},
		"rising":        {[]int64{0, 1, 2}, 2},
		"flapping":      {[]int64{0, 1, 0, 1, 0, 1}, 1},
		"down, then up": {[]int64{2, 1, 2, 3}, 3},
	} {
		g, e := &Gate{config: Config{Waits: true}, progress: noon}, &entry{}
		for i, n := range tt.ready {
			live := withStatus("apps/v1", "Deployment", map[string]any{"readyReplicas": n})
			g.noteProgress(e, health.Verdict{State: health.Pending}, live, noon.Add(time.Duration(i)))
			e.judged = true
		}
		if got := g.progress.Sub(noon); got != time.Duration(tt.want) {
			t.Errorf("%s: the last progress is at count %d, want %d", name, got, tt.want)
		}
	}
}
