package health

import (
	"cmp"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func judgeCRD(obj *unstructured.Unstructured) Verdict {
	if names := kubeConditionOf(obj, "NamesAccepted"); names.isFalse() {
		return verdictf(Failed, cmp.Or(names.Reason, "NamesNotAccepted"), "%s", joinParts("its names are not accepted", names.Message))
	}
	if kubeConditionOf(obj, "Established").isTrue() {
		return Verdict{State: Ready}
	}
	return verdictf(Pending, "NotEstablished", "not established yet")
}

// assessCRD ignores a status that is about the names from before the write. A NamesAccepted=False
// condition stays unchanged if the new names have the same conflict, so it counts after the grace
// period.
func assessCRD(obj *unstructured.Unstructured, v Verdict, s Situation) Verdict {
	if s.Before == nil {
		return v
	}
	unchecked := !unchangedAt(obj, s.Before, "spec", "names") &&
		unchangedAt(obj, s.Before, "status", "acceptedNames") && unchangedAt(obj, s.Before, "status", "conditions")
	if !unchecked {
		return v
	}
	waiting := verdictf(Pending, "NamesNotChecked", "its new names have not been checked yet")
	if v.State != Failed {
		return waiting
	}
	if end := s.Written.Add(s.Grace); s.Now.Before(end) {
		return recheckBy(waiting, end)
	}
	return v
}
