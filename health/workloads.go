package health

import (
	"cmp"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

const (
	reasonNotObserved      = "GenerationNotObserved"
	reasonPaused           = "DeploymentPaused"
	reasonPartitioned      = "Partitioned"
	reasonRollingOut       = "RollingOut"
	reasonDeadlineExceeded = "ProgressDeadlineExceeded"
)

// rolloutSpec and rolloutStatus hold what the kinds that keep replicas say of
// a rollout. Each kind fills in its own part.
type rolloutSpec struct {
	Replicas       *int64 `json:"replicas"`
	Paused         bool   `json:"paused"`
	UpdateStrategy struct {
		Type          string `json:"type"`
		RollingUpdate struct {
			Partition int64 `json:"partition"`
		} `json:"rollingUpdate"`
	} `json:"updateStrategy"`
}

type rolloutStatus struct {
	Observed  int64 `json:"observedGeneration"`
	Replicas  int64 `json:"replicas"`
	Updated   int64 `json:"updatedReplicas"`
	Available int64 `json:"availableReplicas"`
}

func (r rolloutSpec) desired() int64 { return *cmp.Or(r.Replicas, new(int64(1))) }

func (r rolloutSpec) onDelete() bool { return r.UpdateStrategy.Type == "OnDelete" }

// unobserved reports whether the status says nothing of the current spec. All
// of a new workload's counters are 0, which would otherwise read as done.
func unobserved(obj *unstructured.Unstructured, observed int64) (Verdict, bool) {
	generation := max(obj.GetGeneration(), 1)
	if observed >= generation {
		return Verdict{}, false
	}
	return verdictf(Pending, reasonNotObserved, "the %s controller has not observed generation %d", obj.GetKind(), generation), true
}

func judgeDeployment(obj *unstructured.Unstructured) Verdict {
	spec, status := decodeAt[rolloutSpec](obj, "spec"), decodeAt[rolloutStatus](obj, "status")
	want, old := spec.desired(), status.Replicas-status.Updated
	behind, isBehind := unobserved(obj, status.Observed)
	switch {
	case !isBehind && status.Updated == want && status.Available >= want && old <= 0:
		return verdictf(Ready, "", "%d of %d replicas available", want, want)
	case spec.Paused && (isBehind || old > 0 || status.Updated == 0):
		return verdictf(Paused, reasonPaused, "paused: the change has not rolled out")
	case isBehind:
		return behind
	}
	// The count of available replicas takes in the old ones, so this is the
	// least number of new ones that can be available.
	available := min(max(status.Available-old, 0), status.Updated)
	v := verdictf(Pending, reasonRollingOut, "%d of %d new replicas available", available, want)
	if available >= want {
		v.Message = fmt.Sprintf("%d of %d replicas still to be removed", status.Replicas-want, status.Replicas)
	}
	if kubeConditionOf(obj, "Progressing").Reason == reasonDeadlineExceeded {
		return verdictf(Failed, reasonDeadlineExceeded, "%s%s", v.Message, deadlineNote)
	}
	return v
}

const deadlineNote = " (" + reasonDeadlineExceeded + ")"

func judgeReplicaSet(obj *unstructured.Unstructured) Verdict {
	want, status := decodeAt[rolloutSpec](obj, "spec").desired(), decodeAt[rolloutStatus](obj, "status")
	if v, behind := unobserved(obj, status.Observed); behind {
		return v
	}
	return judgeCounts("replicas", want, status.Replicas, status.Available)
}

func judgeCounts(what string, want, present, available int64) Verdict {
	switch {
	case available < want:
		return verdictf(Pending, reasonRollingOut, "%d of %d %s available", available, want, what)
	case present > want:
		return verdictf(Pending, reasonRollingOut, "%d of %d %s still to be removed", present-want, present, what)
	}
	return verdictf(Ready, "", "%d of %d %s available", want, want, what)
}

func judgeStatefulSet(obj *unstructured.Unstructured) Verdict {
	spec, status := decodeAt[rolloutSpec](obj, "spec"), decodeAt[rolloutStatus](obj, "status")
	if v, behind := unobserved(obj, status.Observed); behind {
		return v
	}
	v := judgeCounts("replicas", spec.desired(), status.Replicas, status.Available)
	return judgeUpdate(v, spec, spec.desired(), status.Updated)
}

func judgeDaemonSet(obj *unstructured.Unstructured) Verdict {
	status := decodeAt[struct {
		Observed  int64 `json:"observedGeneration"`
		Desired   int64 `json:"desiredNumberScheduled"`
		Updated   int64 `json:"updatedNumberScheduled"`
		Available int64 `json:"numberAvailable"`
	}](obj, "status")
	if v, behind := unobserved(obj, status.Observed); behind {
		return v
	}
	v := judgeCounts("pods", status.Desired, status.Desired, status.Available)
	if status.Desired == 0 {
		v.Warnings = []string{"matches no node, so it runs no pod"}
	}
	return judgeUpdate(v, decodeAt[rolloutSpec](obj, "spec"), status.Desired, status.Updated)
}

// judgeUpdate follows up a verdict on availability with one on revisions.
func judgeUpdate(v Verdict, spec rolloutSpec, want, updated int64) Verdict {
	partition := spec.UpdateStrategy.RollingUpdate.Partition
	switch {
	case v.State != Ready || updated >= want:
		return v
	case spec.onDelete():
		return verdictf(Paused, "OnDelete", "the change has not rolled out to %d of %d pods: they are updated when deleted", want-updated, want)
	case updated < want-partition:
		return partlyUpdated(updated, want-partition)
	}
	return verdictf(Paused, reasonPartitioned, "the change has not rolled out to %d of %d pods: partition %d holds them", want-updated, want, partition)
}

func partlyUpdated(updated, due int64) Verdict {
	return verdictf(Pending, reasonRollingOut, "%d of %d pods updated", updated, due)
}
