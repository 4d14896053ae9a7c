package health

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// stableRun is how long a container must have run for its crash to count as a new problem. The
// kubelet resets its back-off after the same time.
const stableRun = 10 * time.Minute

// crashed describes a container's exit in the same way whether it has just exited, waits to be
// restarted or is running again. previous means that the log of that exit needs --previous.
func (c podContainer) crashed(end *corev1.ContainerStateTerminated, previous bool) []finding {
	reason, what := c.describeEnd(end)
	f := c.finding(persistent, reason, what)
	f.foldKey, f.Message = f.Message, f.Message+restartNote(c.status.RestartCount)
	f.retrying = c.retrying()
	began := end.StartedAt.Time
	if began.Unix() <= 0 { // a container that never ran started at the epoch
		began = end.FinishedAt.Time
	}
	if c.pod.restarts() { // or else there will be no other attempt to wait for
		f.lastAttempt = began
	}
	if ran, running := end.FinishedAt.Sub(began), c.status.State.Running; ran >= stableRun {
		f.since = latestOf(f.since, end.FinishedAt.Time)
	} else if running != nil && c.status.RestartCount > 1 {
		f.crashLoopUntil = running.StartedAt.Add(ran + maxEarlierRun)
	}
	if c.pod.restartPolicy() != string(corev1.RestartPolicyAlways) && c.pod.ownedByJob() {
		f.severity = transient // the Job's backoffLimit decides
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

// startError strips the runtime's prefixes from the operating system's error.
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
