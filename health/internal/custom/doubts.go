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
	parts := slices.DeleteFunc(s.detailSignals(s.status, "", 0), func(g signal) bool {
		return g.source != "phase" || g.reason == "Unknown" || s.words.Aside.hasAny(split(strings.TrimPrefix(g.path, "lastOperation.")))
	})
	phases := s.phaseSignals(s.status, "")
	hints := s.hints(s.summaryTrue || has(phases, good))
	if g, ok := first(slices.Concat(s.minorComplaints(), parts, s.labelSignals(), hints, s.namedCounts(s.status, "")), bad, busy); ok {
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

// minorComplaints returns the false conditions that a true summary outweighs,
// but whose type or reason says that something is wrong.
func (s subject) minorComplaints() []signal {
	var signals []signal
	for _, c := range s.conditions {
		if c.superseded || s.stale(c.generation) || s.words.Aside.hasAny(c.words()) {
			continue
		}
		if s.unmetAlone(c) {
			signals = append(signals, c.signal(busy))
		}
		if c.status != "false" || s.conditionTone(c) < busy {
			continue
		}
		if s.words.toneOf(c.reason) == bad || s.words.Busy[last(split(c.reason))] || s.words.isVital(c) {
			signals = append(signals, c.signal(bad))
		}
	}
	return signals
}

// unmetAlone reports a false condition in an unknown word, such as WellFormed,
// that gives no reason and has no summary or phase above it.
func (s subject) unmetAlone(c condition) bool {
	end := last(c.words())
	return c.status == "false" && c.reason == "" && !s.summaryTrue && len(s.phaseSignals(s.status, "")) == 0 &&
		s.words.polarity(c) == neutral && !s.words.advises(c) && s.words.isAchievement(end)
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
