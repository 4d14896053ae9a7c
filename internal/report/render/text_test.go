package render

import (
	"strconv"
	"strings"
	"testing"

	"berth.dev/berth/apply"
	"berth.dev/berth/health"
)

func jobs(count int, like apply.ObjectResult) []apply.ObjectResult {
	objects := make([]apply.ObjectResult, count)
	for i := range objects {
		objects[i] = like
		objects[i].Kind, objects[i].Name = "Job", strconv.Itoa(i)
	}
	return objects
}

func TestAReportSaysEachThingOnceAndBriefly(t *testing.T) {
	for want, result := range map[string]apply.Result{
		"stopped after 0s (still at revision 2)\n": {Revision: 2, Error: "refused", Notes: []string{"a note"}},
		"ready after 0s: 1 pending\n":              {Objects: jobs(1, apply.ObjectResult{Action: apply.Skipped, Verdict: health.Verdict{State: health.Pending}})},
		"skipped\n\nskipped  Job/0: a hook\n":      {Objects: jobs(1, apply.ObjectResult{Action: apply.Skipped, Note: "a hook"})},
		"kept     protected: Job/0, Job/1, ":       {Objects: jobs(3, apply.ObjectResult{Action: apply.Kept, Note: "protected"})},
		"Job/11 and 88 more\n":                     {Objects: jobs(100, apply.ObjectResult{Action: apply.Created})},
		"slowest  Job/0 20ms\n":                    {Objects: jobs(1, apply.ObjectResult{Seconds: 0.02})},
		"Job/2   no wait\n            and 97 more": {
			Objects: jobs(100, apply.ObjectResult{Verdict: health.Verdict{State: health.Unverified, Message: "no wait"}}),
		},
	} {
		if got := (Style{}).Text([]*apply.Result{&result}); !strings.Contains(got, want) {
			t.Errorf("want %q in:\n%s", want, got)
		}
	}
}
