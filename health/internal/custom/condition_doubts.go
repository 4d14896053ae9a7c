package custom

import "slices"

// conditionDoubts returns the conditions that do not decide, but whose type or
// reason says that something is wrong or under way.
func (s subject) conditionDoubts() []signal {
	var signals []signal
	for _, c := range s.conditions {
		if c.superseded || s.stale(c.generation) || s.words.Aside.hasAny(c.words()) {
			continue
		}
		if s.unmetAlone(c) || s.failsAside(c) || s.gaveUp(c) || s.belied(c) || s.namesWorkInHand(c) {
			signals = append(signals, c.signal(busy))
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

// failsAside reports a false condition that a good summary outweighs, although
// it is vital or gives trouble or work in hand as its reason.
func (s subject) failsAside(c condition) bool {
	reason := split(c.reason)
	return c.status == "false" && s.conditionTone(c) >= busy && (s.words.isVital(c) ||
		s.words.toneOf(c.reason) == bad || s.words.Busy[last(reason)] || slices.ContainsFunc(reason, s.words.isOngoing))
}

// gaveUp reports work that is not under way for a bad reason, as in Progressing=False: RolloutCancelled.
func (s subject) gaveUp(c condition) bool {
	reason := split(c.reason)
	return c.status == "false" && s.words.polarity(c) == busy && s.words.Bad[last(reason)] &&
		!s.words.Negation.hasAny(reason) && last(reason) != "down" // ScaledDown is no trouble.
}

// belied reports a true summary whose reason says otherwise, as in Available=True: Degraded.
func (s subject) belied(c condition) bool {
	reason := split(c.reason)
	return c.status == "true" && s.words.Summary[c.name()] && s.words.isAlarm(last(reason)) && !s.words.Negation.hasAny(reason)
}

// namesWorkInHand reports a true condition such as RollingRestart or UpdateRequired.
func (s subject) namesWorkInHand(c condition) bool {
	words := c.words()
	if c.status != "true" || len(words) == 0 || len(words) > 2 || s.conditionTone(c) != neutral || s.words.advises(c) || c.severity == "Info" {
		return false
	}
	return s.words.Activity[last(words)] && !s.words.Good[words[0]] && words[0] != "can" ||
		s.words.Activity[words[0]] && (last(words) == "required" || last(words) == "needed")
}
