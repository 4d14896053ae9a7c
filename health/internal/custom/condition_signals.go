package custom

import "strings"

// conditionSignals weighs conditions. summaryGood means that the object's phase is good.
func (s resource) conditionSignals(conditions []condition, summaryGood bool) []signal {
	summary, summed := s.words.summaryOf(conditions)
	var signals []signal
	if summed {
		// It goes first, because it has the message that its operator wants shown.
		signals = append(signals, summary.signal(s.summaryTone(summary)))
	}
	summaryTrue := summed && summary.status == "true"
	for _, c := range conditions {
		essential := s.words.Essential[c.name()]
		leftOver := c.superseded || s.outdated(c.generation)
		if (summed && c.kind == summary.kind) || (leftOver && !essential && (summaryTrue || summaryGood)) {
			continue
		}
		t := s.conditionTone(c)
		minor := s.words.polarity(c) == good && !essential && (summaryTrue || summaryGood && !s.words.Essential[last(c.words())])
		// Some operators leave the condition of every finished step true.
		finished := s.ended() && summaryTrue || s.runsOnce && summaryGood
		if finished && c.status == "true" && t >= busy && !s.words.Bad[last(c.words())] && !s.endsBadly(c.reason) {
			continue
		}
		if minor && (t == busy || s.words.Aside.hasAny(c.words())) {
			continue
		}
		signals = append(signals, c.signal(t))
	}
	return signals
}

func (s resource) summaryTone(c condition) tone {
	reason := s.words.toneOf(c.reason)
	switch {
	case c.status == "true" && s.endsBadly(c.reason):
		return bad
	case c.status == "true":
		return good
	case s.statusTone(c) != neutral:
		return s.statusTone(c)
	case reason == bad, reason == paused:
		return reason
	}
	return busy
}

// statusTone reads a status that is a word such as Failed, in place of true or false.
func (s resource) statusTone(c condition) tone {
	if c.status == "true" || c.status == "false" || c.status == "unknown" {
		return neutral
	}
	return s.words.toneOf(c.status)
}

// endsBadly reports whether a reason such as JobFailed contradicts its condition.
func (s resource) endsBadly(reason string) bool {
	end := last(split(reason))
	return (end == "failed" || end == "error") && s.words.toneOf(reason) == bad
}

func (s resource) conditionTone(c condition) tone {
	polarity, reason := s.words.polarity(c), s.words.toneOf(c.reason)
	if c.severity == "Info" || s.words.isAdvisory(c) {
		return neutral
	}
	if c.status == "true" {
		return s.trueTone(c, polarity, reason)
	}
	switch {
	case s.statusTone(c) != neutral:
		return s.statusTone(c)
	case c.bare && polarity == bad:
		return bad
	case s.words.Idle[fold(c.reason)], s.words.Idle[last(split(c.reason))]:
		return neutral
	case polarity == good && reason == paused:
		return paused
	case polarity != bad && s.endsBadly(c.reason), polarity == busy && strings.HasSuffix(c.reason, "Exceeded"):
		return bad
	case polarity == busy && c.status == "unknown" && !c.bare && !s.summaryTrue:
		return busy
	case polarity == good, s.words.Milestone[c.name()] && !s.summaryTrue:
		return busy
	case polarity == bad && c.status == "false" && !s.runsOnce, polarity == busy && s.words.Done[last(split(c.reason))]:
		return good
	}
	return neutral
}

func (s resource) trueTone(c condition, polarity, reason tone) tone {
	switch {
	case polarity == busy && reason == good:
		// A Deployment leaves Progressing true when it is done, and many copy it.
		if end := last(split(c.reason)); s.words.Done[end] || s.words.Essential[end] {
			return good
		}
	case c.name() == "running" && !s.words.Done[fold(c.reason)] && s.words.toneOf(c.message) == busy:
		// Operators built on Ansible or Helm set Running while they reconcile.
		return busy
	case polarity == good && s.endsBadly(c.reason), polarity == paused && reason == bad:
		return bad
	case polarity == neutral && reason == good && !s.words.Milestone[last(c.words())]:
		polarity = good
	}
	if polarity == good && s.runsOnce && !s.words.Done[last(c.words())] && last(c.words()) != "synced" {
		return neutral
	}
	return polarity
}
