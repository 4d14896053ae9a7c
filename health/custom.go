package health

import (
	"cmp"
	"fmt"
	"reflect"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"

	"berth.dev/berth/health/internal/custom"
)

// reactionTime is how long a controller that never says which generation it
// has seen is given to touch the status after a change.
const reactionTime = 10 * time.Second

// judgeCustom turns what a custom resource says about itself into a verdict.
func judgeCustom(obj *unstructured.Unstructured, r custom.Reading) Verdict {
	v := Verdict{State: State(r.State), Reason: r.Reason, Message: r.Message, Rule: r.Rule}
	switch {
	case r.Basis == custom.Behind:
		v.Message = controllerBehind(obj, r.Message)
	case r.Basis == custom.Opaque && r.Dated:
		// kstatus calls any status that it cannot read current, so it is
		// believed only when the controller has seen this generation.
		if result, err := kstatus.Compute(obj); err == nil && result.Status == kstatus.CurrentStatus {
			v.State, v.Reason, v.Message = Ready, "Observed", "the current generation is observed"
		}
	}
	return v
}

func assessCustom(obj *unstructured.Unstructured, reader *custom.Reader, s Situation) Verdict {
	r := reader.Read(obj)
	v := judgeCustom(obj, r)
	switch r.Basis {
	case custom.Declared, custom.Behind:
		return v
	case custom.Awaited:
		v.Message += "; check that its operator is running"
		return v
	case custom.Unrouted:
		return assessSilentRoute(obj, v, s)
	case custom.Silent, custom.Opaque:
		return assessSilence(obj, v, r, reader, s)
	case custom.Unclear:
		return outwait(obj, v, s, v.Message+"; give the kind a rule with --health-rules")
	case custom.Reported:
	}
	if !r.Dated && statusPredatesWrite(obj, s) {
		return awaitReaction(v, s)
	}
	return v
}

// statusPredatesWrite reports whether this run changed the spec and the status
// is still the one from before.
func statusPredatesWrite(obj *unstructured.Unstructured, s Situation) bool {
	return !s.Written.IsZero() && s.Before != nil && s.Before.GetUID() == obj.GetUID() &&
		s.Before.GetGeneration() != obj.GetGeneration() &&
		reflect.DeepEqual(s.Before.Object["status"], obj.Object["status"])
}

// awaitReaction holds back a verdict that may be about the spec from before.
// Many controllers write nothing when nothing is wrong, so a good one is not
// held for long.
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

// controllerBehind names the controller that last wrote the status, and since
// when it has had a change to look at.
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
