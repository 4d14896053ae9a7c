package health

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"berth.dev/berth/object"
)

const reasonSettling = "Settling"

// maxEarlierRun caps how much longer than the settling time a container that
// has crashed repeatedly must stay up, to outlast its last run.
const maxEarlierRun = 10 * time.Second

// maxReportLag is the longest that a late status report from the kubelet can extend the settling
// time.
const maxReportLag = 10 * time.Second

// settle holds a workload that Kubernetes calls ready while a container with no
// readiness probe has not stayed up long enough: one that this run started, or
// one that is between two crashes.
func settle(obj *unstructured.Unstructured, v Verdict, s Situation) Verdict {
	if s.Settle <= 0 || !keepsRunning(obj, v) || !lacksProbe(obj) {
		return v
	}
	started, want := startedByRun(obj, s), podsWanted(obj)
	if want == 0 || !started && !justRecovered(obj, s) {
		return v
	}
	// A run that did not wait, or did not pass, has left the settling to this one.
	started = started || s.Passed.IsZero()
	pods := podsOf(obj, s)
	if v.State == Paused {
		want -= int64(len(pods.outdated))
	}
	var until time.Time
	var found []finding
	for _, pod := range pods.current {
		if kubeConditionOf(pod, "Ready").isTrue() {
			want--
		}
		end, crashes := viewPod(pod, s).settling(started, s)
		until, found = latestOf(until, end), append(found, crashes...)
	}
	// Pods that may not be read, or that have not been seen ready yet, started
	// no later than their owner counted them.
	if started && want > 0 {
		until = latestOf(until, latestOf(s.Written, lastStatusChange(obj).Add(timeResolution)).Add(s.Settle))
	}
	if len(found) == 0 && !s.Now.Before(until) {
		return v
	}
	held := verdictf(Pending, reasonSettling, "a container with no readiness probe must stay up for %s", s.Settle)
	held.Warnings = v.Warnings
	if s.Now.Before(until) {
		held.Recheck = until
	}
	return withFindings(held, found, s)
}

func keepsRunning(obj *unstructured.Unstructured, v Verdict) bool {
	return obj.GetKind() != "Job" && v.Reason != reasonPaused && stringOf(obj, "status", "phase") != "Succeeded"
}

func startedByRun(obj *unstructured.Unstructured, s Situation) bool {
	if s.Written.IsZero() {
		return false
	}
	// Older servers keep no generation for a pod.
	return s.Before == nil || s.Before.GetUID() != obj.GetUID() || s.Before.GetGeneration() != obj.GetGeneration() || obj.GetKind() == "Pod"
}

// settling returns when the pod's containers will have stayed up long enough,
// and the crashes of those that have not. The pod may know of a crash that its
// owner has yet to count.
func (p *podView) settling(startedByRun bool, s Situation) (until time.Time, crashes []finding) {
	if p.ended() {
		return until, nil
	}
	for _, c := range p.containers {
		if c.status.State.Running == nil {
			crashes = append(crashes, c.findings()...)
		} else if end := c.settledAt(startedByRun, s); s.Now.Before(end) {
			until = latestOf(until, end)
			if last := c.status.LastTerminationState.Terminated; last != nil {
				crashes = append(crashes, c.crashed(last, true)...)
			}
		}
	}
	return until, crashes
}

// settledAt returns when a running container will have stayed up long enough, or zero
// if it need not.
func (c podContainer) settledAt(startedByRun bool, s Situation) time.Time {
	running, last := c.status.State.Running, c.status.LastTerminationState.Terminated
	if c.spec.ReadinessProbe != nil || !c.isLongRunning() || !startedByRun && last == nil {
		return time.Time{}
	}
	// The pod's creation is on the server's clock, and covers for a node's that is slow.
	start := latestOf(running.StartedAt.Time, c.pod.started)
	// A kubelet that was late to report the start will be as late with a crash,
	// and one that was more than a second late is busy and may be later still.
	if lag := lastStatusWrite(c.pod.obj).Sub(start); startedByRun && lag > 0 {
		start = start.Add(min(2*lag-timeResolution, maxReportLag))
	}
	end := start.Add(timeResolution + s.Settle)
	if last != nil && c.status.RestartCount > 1 {
		end = end.Add(min(max(last.FinishedAt.Sub(last.StartedAt.Time), 0), maxEarlierRun))
	}
	return end
}

func (p *podView) restarted() bool {
	return slices.ContainsFunc(p.containers, func(c podContainer) bool { return c.status.RestartCount > 0 })
}

// lacksProbe reads the containers in place, since it is asked of every ready workload.
func lacksProbe(obj *unstructured.Unstructured) bool {
	spec, _ := object.PodSpec(obj)
	for _, list := range [...]string{"containers", "initContainers"} {
		containers, _ := spec[list].([]any)
		for _, item := range containers {
			c, _ := item.(map[string]any)
			if c["readinessProbe"] == nil && (list == "containers" || c["restartPolicy"] == "Always") {
				return true
			}
		}
	}
	return false
}

func podsWanted(obj *unstructured.Unstructured) int64 {
	if obj.GetKind() == "DaemonSet" {
		desired, _ := valueAt[int64](obj, "status", "desiredNumberScheduled")
		return desired
	}
	return decodeAt[rolloutSpec](obj, "spec").desired()
}

// justRecovered reports whether a workload that this run did not change may be
// ready only for a moment, by its own times.
func justRecovered(obj *unstructured.Unstructured, s Situation) bool {
	if obj.GetKind() == "Pod" {
		return true // looking costs nothing
	}
	changed := lastStatusChange(obj)
	// Passed is from a client's clock, so it is not believed if that runs ahead.
	if changed.Before(s.Passed) && !s.Passed.After(s.Now) {
		return false
	}
	end := changed.Add(timeResolution + s.Settle)
	// A Deployment that became available again after its rollout has been down.
	if kubeConditionOf(obj, "Available").Transition.After(kubeConditionOf(obj, "Progressing").Updated.Time) {
		end = end.Add(maxEarlierRun)
	}
	return s.Now.Before(end)
}

func lastStatusChange(obj *unstructured.Unstructured) time.Time {
	return latestOf(lastStatusWrite(obj),
		kubeConditionOf(obj, "Available").Transition.Time, kubeConditionOf(obj, "Progressing").Updated.Time)
}
