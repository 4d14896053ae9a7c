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
		return g.reading(Pending)
	}
	// Minor conditions become true one by one during a rollout, so the phase is more reliable.
	essential := func(c condition) bool {
		return c.status == "true" && (s.words.Essential[c.name()] || s.words.Summary[c.name()])
	}
	if reading.State == Ready && len(phases) > 0 && !has(phases, good) && !slices.ContainsFunc(s.conditions, essential) && !has(s.flagSignals(s.status, ""), good) {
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

// conditionContradictions returns the conditions that do not decide the state, but whose type or
// reason says that something is wrong or in progress.
func (s resource) conditionContradictions() []signal {
	var signals []signal
	for _, c := range s.conditions {
		if c.superseded || s.outdated(c.generation) || s.words.Aside.hasAny(c.words()) {
			continue
		}
		if s.isUnknownAndFalse(c) || s.isFalseBesideSummary(c) || s.gaveUp(c) || s.contradictedByReason(c) || !s.runsOnce && s.namesOngoingWork(c) {
			signals = append(signals, c.signal(busy))
		}
	}
	return signals
}

// isUnknownAndFalse reports a false condition of an unknown type, such as WellFormed, that has no
// reason, in a status with no summary condition or phase.
func (s resource) isUnknownAndFalse(c condition) bool {
	end := last(c.words())
	return c.status == "false" && c.reason == "" && !s.summaryTrue && len(s.phaseSignals(s.status, "")) == 0 &&
		s.words.polarity(c) == neutral && !s.words.isAdvisory(c) && s.words.soundsPositive(end)
}

// isFalseBesideSummary reports a false condition that a good summary outweighs, although it is
// about the workload or its reason names a problem or ongoing work.
func (s resource) isFalseBesideSummary(c condition) bool {
	reason := split(c.reason)
	return c.status == "false" && s.conditionTone(c) >= busy && (s.words.isAboutWorkload(c) ||
		s.words.toneOf(c.reason) == bad || s.words.Busy[last(reason)] || slices.ContainsFunc(reason, s.words.isOngoing))
}

// gaveUp reports work that has stopped for a bad reason, as in Progressing=False: RolloutCancelled.
func (s resource) gaveUp(c condition) bool {
	reason := split(c.reason)
	return c.status == "false" && s.words.polarity(c) == busy && s.words.Bad[last(reason)] &&
		!s.words.Negation.hasAny(reason) && last(reason) != "down" // ScaledDown is no trouble.
}

// contradictedByReason reports a true summary whose reason says otherwise, as in Available=True: Degraded.
func (s resource) contradictedByReason(c condition) bool {
	reason := split(c.reason)
	return c.status == "true" && s.words.Summary[c.name()] && s.words.isAlarm(last(reason)) && !s.words.Negation.hasAny(reason)
}

// namesOngoingWork reports a true condition such as RollingRestart or UpdateRequired.
func (s resource) namesOngoingWork(c condition) bool {
	words := c.words()
	if c.status != "true" || len(words) == 0 || len(words) > 2 || s.conditionTone(c) != neutral || s.words.isAdvisory(c) || c.severity == "Info" {
		return false
	}
	return s.words.Activity[last(words)] && !s.words.Good[words[0]] && words[0] != "can" ||
		s.words.Activity[words[0]] && (last(words) == "required" || last(words) == "needed")
}
