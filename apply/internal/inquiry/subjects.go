package inquiry

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"berth.dev/berth/apply/internal/kinds"
	"berth.dev/berth/internal/fieldset"
	"berth.dev/berth/object"
)

// longFinished is how long the end of a pod or Job that nobody asked about stays news.
const longFinished = time.Hour

// scope is what a search was for. whole means everything, and not what a selector or a release picks.
type scope struct {
	whole, waits bool
	now          time.Time
}

// subject is an object that gets a verdict of its own.
type subject struct {
	ref object.Ref
	// unlisted says that the search did not find the object, only what it owns.
	unlisted bool
	routine  bool
}

// subjects leaves out the objects that their owners answer for, and those that are history.
func subjects(objs []*unstructured.Unstructured, in scope) []subject {
	listed, lastRun := map[types.UID]bool{}, map[types.UID]time.Time{}
	for _, obj := range objs {
		listed[obj.GetUID()] = true
		if owner := metav1.GetControllerOfNoCopy(obj); owner != nil && owner.Kind == "CronJob" && obj.GetCreationTimestamp().After(lastRun[owner.UID]) {
			lastRun[owner.UID] = obj.GetCreationTimestamp().Time
		}
	}
	var found []subject
	for _, obj := range objs {
		ref, owner := object.RefOf(obj), metav1.GetControllerOfNoCopy(obj)
		if owner == nil {
			owner = &metav1.OwnerReference{}
		}
		ended, scheduled := endOf(obj), ref.GroupKind() == kinds.Job && owner.Kind == "CronJob"
		switch kind := ref.GroupKind(); {
		case kind == kinds.ReplicaSet && owner.Kind == kinds.Deployment.Kind:
			// A selector often matches only the labels of the pod template.
			if !listed[owner.UID] && !in.whole {
				listed[owner.UID] = true
				found = append(found, subject{ref: object.Ref{Group: ref.Group, Kind: owner.Kind, Namespace: ref.Namespace, Name: owner.Name}, unlisted: true})
			}
		case kind == kinds.Pod && listed[owner.UID] && (owner.APIVersion == "apps/v1" || owner.APIVersion == "batch/v1"):
		case kind == kinds.Pod && owner.UID != "" && !ended.IsZero():
		case scheduled && (in.waits || obj.GetCreationTimestamp().Time.Before(lastRun[owner.UID])):
		case (in.whole || scheduled) && !ended.IsZero() && in.now.Sub(ended) > longFinished:
		default:
			found = append(found, subject{ref: ref, routine: kind == kinds.Job && !in.waits && (in.whole || scheduled)})
		}
	}
	return found
}

// endOf returns when a pod or Job ended, or zero if it has not.
func endOf(obj *unstructured.Unstructured) time.Time {
	kind, phase := obj.GroupVersionKind().GroupKind(), fieldset.Text(obj, "status", "phase")
	podEnded := kind == kinds.Pod && (phase == "Succeeded" || phase == "Failed")
	if !podEnded && kind != kinds.Job {
		return time.Time{}
	}
	var end time.Time
	conditions, _, _ := unstructured.NestedSlice(obj.Object, "status", "conditions")
	for _, item := range conditions {
		c, _ := item.(map[string]any)
		text, _ := c["lastTransitionTime"].(string)
		if at, _ := time.Parse(time.RFC3339, text); at.After(end) && (podEnded || c["status"] == "True" && (c["type"] == "Complete" || c["type"] == "Failed")) {
			end = at
		}
	}
	if podEnded && end.IsZero() {
		return obj.GetCreationTimestamp().Time
	}
	return end
}
