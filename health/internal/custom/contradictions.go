package custom

import (
	"slices"
	"strings"
)

// unlessContradicted checks the rest of a status that has a good summary, because for many
// operators Ready means only that they have reconciled. A kind's rule lists the conditions that
// count.
func (s resource) unlessContradicted(reading Reading) Reading {
	if s.rule.Require != nil {
		return reading
	}
	phases := s.phaseSignals(s.status, "")
	hints := s.hints(s.summaryTrue || has(phases, good))
	if g, ok := first(slices.Concat(s.conditionContradictions(), s.partContradictions(), s.labelSignals(), hints, s.namedCounts(s.status, "")), bad, busy); ok {
		return g.inconclusive()
	}
	// Minor conditions become true one by one during a rollout, so the phase is more reliable.
	essential := func(c condition) bool {
		return c.status == "true" && (s.words.Essential[c.name()] || s.words.Summary[c.name()])
	}
	if len(phases) > 0 && !has(phases, good) && !slices.ContainsFunc(s.conditions, essential) && !has(s.flagSignals(s.status, ""), good) {
		return phases[0].inconclusive()
	}
	return reading
}

// partContradictions returns the signals of nested objects in a good status. A true summary
// condition already reflects their conditions and counts, but a phase often does not.
func (s resource) partContradictions() []signal {
	return slices.DeleteFunc(s.detailSignals(s.status, "", 0), func(g signal) bool {
		return g.source == "error" || s.summaryTrue && g.source != "phase" || g.reason == "Unknown" ||
			s.words.Aside.hasAny(split(strings.TrimPrefix(g.path, "lastOperation.")))
	})
}

// labelSignals reads failures that an operator has put in a label, so that
// they can be selected by.
func (s resource) labelSignals() []signal {
	var signals []signal
	labels := s.object.child("metadata").child("labels")
	for _, key := range labels.names() {
		if _, name, _ := strings.Cut(key, "/"); s.words.Phase[last(split(name))] && s.words.toneOf(labels.text(key)) == bad {
			signals = append(signals, s.phraseSignal(nil, "the label "+key, labels.text(key)))
		}
	}
	return signals
}
