package health

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// stableRun is how long a container must have run for its crash to be a new
// trouble. The kubelet forgets its back-off after as long.
const stableRun = 10 * time.Minute

// crashed words a container's end in the same way whether it has just exited,
// waits to be restarted or runs again. previous says that the kubelet has
// moved on from it, so that its log is the previous one.
func (c podContainer) crashed(end *corev1.ContainerStateTerminated, previous bool) []finding {
	reason, what := c.describeEnd(end)
	f := c.finding(rarelyHeals, reason, what)
	f.gist, f.Message = f.Message, f.Message+restartNote(c.status.RestartCount)
	f.retrying = c.retrying()
	began := end.StartedAt.Time
	if began.Unix() <= 0 { // a container that never ran started at the epoch
		began = end.FinishedAt.Time
	}
	if c.pod.restarts() { // or else there will be no other attempt to wait for
		f.tried = began
	}
	if ran, running := end.FinishedAt.Sub(began), c.status.State.Running; ran >= stableRun {
		f.since = latestOf(f.since, end.FinishedAt.Time)
	} else if running != nil && c.status.RestartCount > 1 {
		f.doubtedUntil = running.StartedAt.Add(ran + maxEarlierRun)
	}
	if c.pod.restartPolicy() != string(corev1.RestartPolicyAlways) && c.pod.ownedByJob() {
		f.outlook = mayHeal // the Job's backoffLimit decides
	}
	if neverRan(end) {
		return []finding{f}
	}
	return append([]finding{c.withLogs(f, previous)}, c.failingProbe(end.StartedAt.Time)...)
}

func (c podContainer) describeEnd(end *corev1.ContainerStateTerminated) (reason, what string) {
	reason, what = reasonCrashLoop, fmt.Sprintf("exited with code %d", end.ExitCode)
	if !c.pod.restarts() || c.pod.ended() {
		reason = cmp.Or(end.Reason, "Error")
	}
	if neverRan(end) {
		what = joinParts("could not start", startError(end.Message))
	}
	if end.Reason == reasonOutOfMemory {
		reason, what = reasonOutOfMemory, "ran out of memory and "+what
		if limit, ok := c.spec.Resources.Limits[corev1.ResourceMemory]; ok {
			what += " (limit " + limit.String() + ")"
		}
	}
	return reason, what
}

func neverRan(end *corev1.ContainerStateTerminated) bool {
	return end.Reason == "StartError" || end.Reason == "ContainerCannotRun"
}

// retrying reports whether a container that has crashed is having another try.
func (c podContainer) retrying() bool {
	backingOff := c.status.State.Waiting != nil && c.status.State.Waiting.Reason == reasonCrashLoop
	// One crash is no loop: the kubelet's first restart follows at once.
	firstCrash := c.status.RestartCount == 0 && c.pod.restarts() && !backingOff
	return c.status.State.Running != nil || c.beingSetUp() || firstCrash
}

// startError strips the layers of the runtime from around the system's answer.
func startError(message string) string {
	if _, answer, ok := strings.Cut(message, "unable to start container process: "); ok {
		return strings.TrimSuffix(answer, ": unknown")
	}
	return message
}

func restartNote(restarts int32) string {
	switch restarts {
	case 0:
		return ""
	case 1:
		return ", restarted once"
	}
	return fmt.Sprintf(", restarted %d times", restarts)
}
