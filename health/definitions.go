package health

import (
	"cmp"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func judgeDefinition(obj *unstructured.Unstructured) Verdict {
	if names := kubeConditionOf(obj, "NamesAccepted"); names.denied() {
		return stated(Failed, cmp.Or(names.Reason, "NamesNotAccepted"), "%s", joinParts("its names are not accepted", names.Message))
	}
	if kubeConditionOf(obj, "Established").holds() {
		return Verdict{State: Ready}
	}
	return stated(Pending, "NotEstablished", "not established yet")
}

// assessDefinition disbelieves a status that is about the names from before
// the write. A refusal may stay as it is, when the new names meet the same conflict.
func assessDefinition(obj *unstructured.Unstructured, v Verdict, s Situation) Verdict {
	if s.Before == nil {
		return v
	}
	unchecked := !unchangedAt(obj, s.Before, "spec", "names") &&
		unchangedAt(obj, s.Before, "status", "acceptedNames") && unchangedAt(obj, s.Before, "status", "conditions")
	if !unchecked {
		return v
	}
	waiting := stated(Pending, "NamesNotChecked", "its new names have not been checked yet")
	if v.State != Failed {
		return waiting
	}
	if end := s.Written.Add(s.Grace); s.Now.Before(end) {
		return recheckBy(waiting, end)
	}
	return v
}
