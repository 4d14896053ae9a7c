package custom

import (
	"cmp"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"
)

// resource is one object while it is being read.
type resource struct {
	words       *vocabulary
	rule        kindRule
	group, kind string
	object      fields
	status      fields
	generation  int64
	conditions  []condition
	// summaryTrue says that the condition that sums them up is true.
	summaryTrue bool
	// runsOnce says that the object is a task that must finish, like a Job.
	runsOnce bool
	// recurs says that it starts such tasks, and may have nothing to report until then.
	recurs bool
}

func (r *Reader) newResource(obj *unstructured.Unstructured) resource {
	rule := r.ruleFor(obj.GroupVersionKind().GroupKind())
	object := fields(obj.Object)
	status := object.child("status")
	if phrase, ok := object["status"].(string); ok {
		status = fields{"status": phrase}
	}
	generation, _ := number(object.child("metadata")["generation"])
	once, recurs := rule.vocabulary.workOf(obj.GetKind())
	conditions := conditionsOf(status, rule.Ignore)
	summary, _ := rule.vocabulary.summaryOf(conditions)
	return resource{
		words:       rule.vocabulary,
		rule:        rule,
		group:       obj.GroupVersionKind().Group,
		kind:        obj.GetKind(),
		object:      object,
		status:      status,
		generation:  generation,
		conditions:  conditions,
		summaryTrue: summary.status == "true",
		runsOnce:    once,
		recurs:      recurs,
	}
}

func (s resource) read() Reading {
	if s.rule.Status == never {
		return s.rule.noStatusExpected()
	}
	// A paused controller does not observe the change that paused it.
	if reading, ok := s.declared(); ok {
		reading.Basis = Declared
		return reading
	}
	reading := s.reported()
	observed, unobserved := s.unobserved()
	// Some controllers move observedGeneration only on success. What they say
	// of the current generation meanwhile is worth more than that they lag.
	if !unobserved || (s.hasCurrentSummary() && (reading.State == Pending || reading.State == Failed)) {
		return reading
	}
	return s.unobservedReading(observed)
}

func (s resource) reported() Reading {
	reading, ok := s.byOperator()
	if !ok {
		reading, ok = s.firstMatch(s.rule.Checks)
	}
	if !ok {
		reading = s.applyRequirements(s.byConvention())
	}
	return s.checkWithKstatus(reading)
}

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
