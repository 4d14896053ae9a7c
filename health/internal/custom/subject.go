package custom

import "k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

// subject is one object while it is being read.
type subject struct {
	words      *vocabulary
	rule       kindRule
	kind       string
	object     fields
	status     fields
	generation int64
	conditions []condition
	// summaryTrue says that the condition that sums them up is true.
	summaryTrue bool
	// runsOnce says that the object is a piece of work, so running is not enough.
	runsOnce bool
	// recurs says that it starts such work, and may have nothing to report until then.
	recurs bool
}

func (r *Reader) newSubject(obj *unstructured.Unstructured) subject {
	rule := r.ruleFor(obj.GroupVersionKind().GroupKind())
	object := fields(obj.Object)
	status := object.child("status")
	if phrase, ok := object["status"].(string); ok {
		status = fields{"status": phrase}
	}
	generation, _ := number(object.child("metadata")["generation"])
	once, recurs := r.words.workOf(obj.GetKind())
	conditions := conditionsOf(status, rule.Ignore)
	summary, _ := r.words.summaryOf(conditions)
	return subject{
		words:       &r.words,
		rule:        rule,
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

func (s subject) read() Reading {
	if s.rule.Status == never {
		return s.rule.quiet()
	}
	// A paused controller does not observe the change that paused it.
	if reading, ok := s.declared(); ok {
		reading.Basis = Declared
		return reading
	}
	reading := s.reported()
	observed, behind := s.behind()
	// Some controllers move observedGeneration only on success. What they say
	// of the current generation meanwhile is worth more than that they lag.
	if !behind || (s.hasCurrentSummary() && (reading.State == Pending || reading.State == Failed)) {
		return reading
	}
	return s.lagging(observed)
}

func (s subject) declared() (Reading, bool) {
	if reading, ok := s.firstMatch(s.rule.Spec); ok {
		return reading, true
	}
	return s.suspension()
}

func (s subject) reported() Reading {
	if reading, ok := s.firstMatch(s.rule.Checks); ok {
		return reading
	}
	return s.tighten(s.byConvention())
}
