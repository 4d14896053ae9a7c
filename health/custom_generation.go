package health

import (
	"bytes"
	"cmp"
	"fmt"
	"reflect"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// reactionTime is how long a controller that reports no observedGeneration is given to update the
// status after a change.
const reactionTime = 10 * time.Second

// statusPredatesWrite reports whether this run changed the spec and the status
// is still the one from before.
func statusPredatesWrite(obj *unstructured.Unstructured, s Situation) bool {
	return !s.Written.IsZero() && s.Before != nil && s.Before.GetUID() == obj.GetUID() &&
		s.Before.GetGeneration() != obj.GetGeneration() &&
		reflect.DeepEqual(s.Before.Object["status"], obj.Object["status"])
}

// awaitReaction delays a verdict that may be about the previous spec. Many controllers write
// nothing when nothing is wrong, so a passing verdict is delayed only for reactionTime.
func awaitReaction(old Verdict, s Situation) Verdict {
	v := Verdict{State: Pending, Reason: "StatusUnchanged", Rule: old.Rule, Message: "the status has not changed since the spec did"}
	switch deadline := s.Written.Add(reactionTime); {
	case !old.State.Passes():
		v.Reason = old.Reason
		v.Message = old.Message + " (" + v.Message + ")"
	case s.Now.Before(deadline):
		v.Recheck = deadline
	default:
		v.State = Unverified
		v.Message += ", and does not say which generation it is about"
	}
	return v
}

// controllerBehind names the controller that last wrote the status, and the time of the change that
// it has not observed.
func controllerBehind(obj *unstructured.Unstructured, lag string) string {
	var manager string
	var latest time.Time
	for _, entry := range obj.GetManagedFields() {
		if ownsTopField(entry, "status") && entry.Time != nil && !entry.Time.Time.Before(latest) {
			manager, latest = fmt.Sprintf("controller %q", entry.Manager), entry.Time.Time
		}
	}
	message := cmp.Or(manager, "its controller") + " " + lag
	if changed := specChangedAt(obj); !changed.IsZero() {
		message += "; behind since " + changed.UTC().Format(time.RFC3339)
	}
	return message
}

// specChangedAt returns when an owner of the spec last wrote, or zero. Writers
// of metadata alone are left out: some renew an annotation all the time.
func specChangedAt(obj *unstructured.Unstructured) time.Time {
	var latest time.Time
	for _, entry := range obj.GetManagedFields() {
		if ownsTopField(entry, "spec") && entry.Time != nil && entry.Time.After(latest) {
			latest = entry.Time.Time
		}
	}
	return latest
}

func ownsTopField(entry metav1.ManagedFieldsEntry, name string) bool {
	if entry.Subresource == "status" {
		return name == "status"
	}
	return entry.FieldsV1 != nil && bytes.Contains(entry.FieldsV1.GetRawBytes(), []byte(`"f:`+name+`"`))
}
