package health

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"berth.dev/berth/object"
)

// maxEarlierRun caps how much longer than the settling time a container that
// has crashed repeatedly must stay up, to outlast its last run.
const maxEarlierRun = 10 * time.Second

// settle holds a workload that Kubernetes calls ready while a container with no
// readiness probe has not stayed up long enough: one that this run started, or
// one that is between two crashes.
func settle(obj *unstructured.Unstructured, v Verdict, s Situation) Verdict {
	if s.Settle <= 0 || obj.GetKind() == "Job" || v.Reason == "DeploymentPaused" || !lacksProbe(obj) {
		return v
	}
	started := !s.Written.IsZero() && (s.Before == nil || s.Before.GetUID() != obj.GetUID() ||
		s.Before.GetGeneration() != obj.GetGeneration() || obj.GetKind() == "Pod")
	if !wantsPods(obj) || !started && !justRecovered(obj, s) {
		return v
	}
	pods := podsOf(obj, s)
	var until time.Time
	var found []finding
	for _, pod := range pods.current {
		// The pod may know of a crash that its owner has yet to count.
		found = append(found, podFindings(pod, s)...)
		for _, c := range viewPod(pod, s).containers {
			if end := c.settledAt(started, s); s.Now.Before(end) {
				until = latestOf(until, end)
				if last := c.status.LastTerminationState.Terminated; last != nil {
					found = append(found, c.crashed(last, true)...)
				}
			}
		}
	}
	if started && len(pods.current)+len(pods.outdated) == 0 {
		until = latestOf(s.Written, lastStatusChange(obj).Add(timeResolution)).Add(s.Settle)
	}
	found = slices.DeleteFunc(found, func(f finding) bool { return f.outlook < rarelyHeals })
	if len(found) == 0 && !s.Now.Before(until) {
		return v
	}
	held := stated(Pending, "Settling", "a container with no readiness probe must stay up for %s", s.Settle)
	held.Warnings = v.Warnings
	if s.Now.Before(until) {
		held.Recheck = until
	}
	return conclude(held, found, s)
}

// settledAt returns when the container will have stayed up long enough, or zero
// if it need not.
func (c podContainer) settledAt(startedByRun bool, s Situation) time.Time {
	running, last := c.status.State.Running, c.status.LastTerminationState.Terminated
	if running == nil || c.spec.ReadinessProbe != nil || !c.staysUp() || !startedByRun && last == nil {
		return time.Time{}
	}
	// The pod's creation is on the server's clock, and covers for a node's that is slow.
	end := latestOf(running.StartedAt.Time, c.pod.started).Add(timeResolution + s.Settle)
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

func wantsPods(obj *unstructured.Unstructured) bool {
	if obj.GetKind() == "DaemonSet" {
		desired, _ := leafOf[int64](obj, "status", "desiredNumberScheduled")
		return desired > 0
	}
	return partOf[rolloutSpec](obj, "spec").desired() > 0
}

// justRecovered reports whether a workload that this run did not change may be
// ready only for a moment, by its own times.
func justRecovered(obj *unstructured.Unstructured, s Situation) bool {
	switch obj.GetKind() {
	case "Pod":
		return true // looking costs nothing
	case "Deployment":
		// At the end of a rollout Progressing is the later of the two.
		available := kubeConditionOf(obj, "Available").Transition.Time
		return s.Now.Before(available.Add(timeResolution+s.Settle+maxEarlierRun)) &&
			available.After(kubeConditionOf(obj, "Progressing").Updated.Time)
	}
	return s.Now.Before(lastStatusChange(obj).Add(timeResolution + s.Settle))
}

func lastStatusChange(obj *unstructured.Unstructured) time.Time {
	return latestOf(lastWriteTo(obj, "status"),
		kubeConditionOf(obj, "Available").Transition.Time, kubeConditionOf(obj, "Progressing").Updated.Time)
}
