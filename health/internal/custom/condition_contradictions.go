package custom

import "slices"

// conditionContradictions returns the conditions that do not decide the state, but whose type or
// reason says that something is wrong or in progress.
func (s resource) conditionContradictions() []signal {
	var signals []signal
	for _, c := range s.conditions {
		if c.superseded || s.outdated(c.generation) || s.words.Aside.hasAny(c.words()) {
			continue
		}
		if s.isUnknownAndFalse(c) || s.isFalseBesideSummary(c) || s.gaveUp(c) || s.contradictedByReason(c) || s.namesOngoingWork(c) {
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
