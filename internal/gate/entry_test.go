package gate

import (
	"fmt"
	"strings"
	"testing"

	"berth.dev/berth/health"
)

func TestFailureIsFinalButItsCauseMayGrow(t *testing.T) {
	e := &entry{judged: true, status: Status{Verdict: health.Verdict{State: health.Failed, Reason: "Old"}}}
	for state, want := range map[health.State]string{health.Pending: "Old", health.Ready: "Old", health.Failed: "New"} {
		if got := keepFailure(e, health.Verdict{State: state, Reason: "New"}); got.State != health.Failed || got.Reason != want {
			t.Errorf("after %s: %+v", state, got)
		}
	}
}

func TestCausesAreReportedOnlyWithTheirLogs(t *testing.T) {
	e := &entry{fetching: true, status: Status{Verdict: health.Verdict{State: health.Pending, Message: "a secret", Causes: []health.Cause{{Message: "a secret"}}}}}
	if !e.report() || strings.Contains(fmt.Sprint(e.reported), "a secret") || e.report() {
		t.Errorf("while the log is on its way: %+v", e.reported)
	}
	if e.fetching = false; !e.report() || len(e.reported.Verdict.Causes) != 1 || e.report() {
		t.Errorf("once it has come: %+v", e.reported)
	}
}
