package health

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"berth.dev/berth/object"
)

// explain adds the causes that any kind can have to a verdict that does not pass.
func explain(obj *unstructured.Unstructured, v Verdict, s Situation) Verdict {
	if v.Reason == reasonSettling {
		return v
	}
	if quiet, ok := inQuietPeriod(v, s); ok {
		return quiet
	}
	deleted := obj.GetDeletionTimestamp()
	if deleted == nil && len(v.Causes) > 0 {
		return v // the kind's own rule has found the root cause
	}
	ref, start := object.RefOf(obj), specChangeTime(obj, s)
	var found []finding
	switch {
	case deleted != nil:
		found = finalizerFindings(obj)
		// A pod's deletion time is the end of its grace period, so it can lie ahead.
		if deleted.Time.Before(s.Now) {
			start = deleted.Time
		}
	case !isKubernetesGroup(ref.Group):
		found = append(referenceFindings(obj, s), ownedFindings(obj, s)...)
	default:
		found = referenceFindings(obj, s)
	}
	for _, f := range eventFindings(obj, start, s) {
		if !repeats(obj, v, f) {
			found = append(found, f)
		}
	}
	reason := v.Reason
	alreadyFinal := v.State == Failed || deleted != nil
	v = withFindings(v, found, s)
	if alreadyFinal && reason != "" {
		v.Reason = reason
	}
	if v.Next == nil {
		v.Next = describeCommand(ref)
	}
	return v
}

// repeats reports whether an event adds nothing to the verdict.
func repeats(obj *unstructured.Unstructured, v Verdict, event finding) bool {
	if _, makesPods := object.PodSpec(obj); makesPods && event.Reason == reasonFailedCreate {
		return true // if it still applied, it would be a cause already
	}
	return strings.Contains(v.Message, event.Message) ||
		v.Reason == "StorageClassNotFound" && event.Reason == "ProvisioningFailed"
}

func referenceFindings(obj *unstructured.Unstructured, s Situation) []finding {
	_, makesPods := object.PodSpec(obj)
	if makesPods && podsOf(obj, s).known {
		return nil // a pod that cannot start names the missing object itself
	}
	found := missingReferences(obj, specChangeTime(obj, s), s)
	_, hasPipeline := valueAt[map[string]any](obj, "status", "pipelineSpec")
	_, hasTask := valueAt[map[string]any](obj, "status", "taskSpec")
	running := makesPods && decodeAt[jobCounts](obj, "status").Ready > 0
	// A run that has its own copy can finish without the original, and an
	// Ingress is never failed for want of an address.
	if hasPipeline || hasTask || running || obj.GetKind() == "Ingress" {
		return capSeverity(transient, found)
	}
	return found
}

// ownedFindings returns the problems of the pods that a custom resource owns.
func ownedFindings(obj *unstructured.Unstructured, s Situation) []finding {
	if obj.GetNamespace() == "" {
		return nil // they could be in any namespace
	}
	var found []finding
	for _, kind := range [...]struct{ group, name string }{
		{"", "Pod"}, {"apps", "Deployment"}, {"apps", "StatefulSet"}, {"apps", "DaemonSet"}, {"batch", "Job"},
	} {
		owned, _ := ownedBy(obj, kind.group, kind.name, s)
		for _, child := range owned {
			v, _ := judgeBuiltin(child)
			if !v.State.Passes() && v.Reason != reasonNotObserved && child.GetDeletionTimestamp() == nil {
				found = append(found, workloadFindings(child, Situation{Now: s.Now, Progress: s.Progress, Cluster: s.Cluster})...)
			}
		}
	}
	// The operator may be about to replace what is broken.
	start := specChangeTime(obj, s)
	for i := range found {
		found[i].since = latestOf(found[i].since, start)
	}
	return capSeverity(persistent, slices.DeleteFunc(found, func(f finding) bool { return f.severity == normal }))
}
