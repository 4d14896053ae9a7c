package custom

import (
	"cmp"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"
)

// checkWithKstatus is the last step for a reading that would pass. kstatus gets only the current
// conditions, because it reads the first of duplicates and ignores their observedGeneration.
func (s resource) checkWithKstatus(reading Reading) Reading {
	if reading.State != Ready && reading.State != Unverified {
		return reading
	}
	var conditions []any
	for _, c := range s.conditions {
		if !c.superseded && !s.outdated(c.generation) {
			conditions = append(conditions, map[string]any{"type": c.kind, "status": camel(c.status), "reason": c.reason, "message": c.message})
		}
	}
	result, err := kstatus.Compute(&unstructured.Unstructured{Object: map[string]any{"status": map[string]any{"conditions": conditions}}})
	switch {
	case err != nil:
	case result.Status != kstatus.CurrentStatus:
		c := result.Conditions[0]
		state := map[kstatus.Status]State{kstatus.InProgressStatus: Pending, kstatus.FailedStatus: Failed}[result.Status]
		return Reading{State: state, Reason: cmp.Or(c.Reason, string(c.Type)), Message: oneLine(cmp.Or(c.Message, c.Reason, "not ready")), Rule: "kstatus"}
	case reading.Basis == NoHealthFields && s.generationObserved():
		// kstatus calls any status that it cannot read current, so that counts only for an observed generation.
		reading.State, reading.Reason, reading.Message = Ready, "Observed", "the current generation is observed"
	}
	return reading
}
