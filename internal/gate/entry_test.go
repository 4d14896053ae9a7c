package gate

import (
	"fmt"
	"strings"
	"testing"

	"berth.dev/berth/health"
)

func TestCausesAreReportedOnlyWithTheirLogs(t *testing.T) {
	e := &entry{fetching: true, status: Status{Verdict: health.Verdict{State: health.Pending, Message: "a secret", Causes: []health.Cause{{Message: "a secret"}}}}}
	if !e.report() || strings.Contains(fmt.Sprint(e.reported), "a secret") || e.report() {
		t.Errorf("while the log is on its way: %+v", e.reported)
	}
	if e.fetching = false; !e.report() || len(e.reported.Verdict.Causes) != 1 || e.report() {
		t.Errorf("once it has come: %+v", e.reported)
	}
}
