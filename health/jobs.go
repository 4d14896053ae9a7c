package health

import (
	"cmp"

	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func judgeJob(obj *unstructured.Unstructured) Verdict {
	if kubeConditionOf(obj, "Complete").isTrue() {
		return verdictf(Ready, "", "completed")
	}
	// FailureTarget is final too, and comes while the pods and their logs are still there.
	for _, failure := range [...]string{"Failed", "FailureTarget"} {
		if c := kubeConditionOf(obj, failure); c.isTrue() {
			return verdictf(Failed, cmp.Or(c.Reason, "JobFailed"), "%s", cmp.Or(joinParts(c.Reason, c.Message), "the Job has failed"))
		}
	}
	if suspended, _ := valueAt[bool](obj, "spec", "suspend"); suspended {
		return verdictf(Paused, "Suspended", "suspended: the change has not rolled out, and runs when the Job is resumed")
	}
	status := decodeAt[jobCounts](obj, "status")
	succeeded, failed := status.Succeeded+int64(len(status.Uncounted.Succeeded)), status.Failed+int64(len(status.Uncounted.Failed))
	if status.Active+succeeded+failed == 0 {
		return verdictf(Pending, "JobNotComplete", "not complete: no pod is running yet")
	}
	return verdictf(Pending, "JobNotComplete", "not complete: %d active, %d succeeded, %d failed", status.Active, succeeded, failed)
}

type jobCounts struct {
	Active    int64 `json:"active"`
	Ready     int64 `json:"ready"`
	Succeeded int64 `json:"succeeded"`
	Failed    int64 `json:"failed"`
	// Uncounted holds the pods that have just ended.
	Uncounted batchv1.UncountedTerminatedPods `json:"uncountedTerminatedPods"`
}

// judgeCronJob never holds the gate: past runs say nothing of this spec, and
// the next may be a month away.
func judgeCronJob(obj *unstructured.Unstructured) Verdict {
	if suspended, _ := valueAt[bool](obj, "spec", "suspend"); suspended {
		return verdictf(Paused, "Suspended", "suspended: no run is scheduled")
	}
	v := Verdict{State: Ready}
	active, _ := valueAt[[]any](obj, "status", "active")
	// The server writes both times in UTC, so they compare as text.
	scheduled := stringOf(obj, "status", "lastScheduleTime")
	if len(active) == 0 && stringOf(obj, "status", "lastSuccessfulTime") < scheduled {
		v.Warnings = []string{"the run scheduled at " + scheduled + " did not succeed"}
	}
	return v
}
