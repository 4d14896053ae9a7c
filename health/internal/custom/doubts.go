package custom

import (
	"slices"
	"strings"
)

// unlessDoubted looks beneath a good summary, which for many operators means
// only that they did their part. A kind's rule knows which conditions count.
func (s subject) unlessDoubted(reading Reading) Reading {
	if s.rule.Require != nil {
		return reading
	}
	phases := s.phaseSignals(s.status, "")
	hints := s.hints(s.summaryTrue || has(phases, good))
	if g, ok := first(slices.Concat(s.conditionDoubts(), s.partDoubts(), s.labelSignals(), hints, s.namedCounts(s.status, "")), bad, busy); ok {
		return g.doubt()
	}
	// Minor conditions turn true one by one on the way, so the phase is the better witness.
	essential := func(c condition) bool {
		return c.status == "true" && (s.words.Essential[c.name()] || s.words.Summary[c.name()])
	}
	if len(phases) > 0 && !has(phases, good) && !slices.ContainsFunc(s.conditions, essential) && !has(s.flagSignals(s.status, ""), good) {
		return phases[0].doubt()
	}
	return reading
}

// partDoubts returns what the parts of a good status say. A true summary has
// taken their conditions and counts into account, where a phase often has not.
func (s subject) partDoubts() []signal {
	return slices.DeleteFunc(s.detailSignals(s.status, "", 0), func(g signal) bool {
		return g.source == "error" || s.summaryTrue && g.source != "phase" || g.reason == "Unknown" ||
			s.words.Aside.hasAny(split(strings.TrimPrefix(g.path, "lastOperation.")))
	})
}

// labelSignals reads failures that an operator has put in a label, so that
// they can be selected by.
func (s subject) labelSignals() []signal {
	var signals []signal
	labels := s.object.child("metadata").child("labels")
	for _, key := range labels.names() {
		if _, name, _ := strings.Cut(key, "/"); s.words.Phase[last(split(name))] && s.words.toneOf(labels.text(key)) == bad {
			signals = append(signals, s.phraseSignal(nil, "the label "+key, labels.text(key)))
		}
	}
	return signals
}
