package custom

import "slices"

// byConvention judges the status by the conventions that operators share. The object is ready only
// if some signal is good and none is bad or busy.
func (s resource) byConvention() Reading {
	signals := s.signals()
	if i := slices.IndexFunc(s.conditions, s.stalled); i >= 0 {
		return s.conditions[i].signal(bad).reading(Failed)
	}
	if g, ok := first(signals, bad); ok {
		if s.ended() {
			return g.reading(Failed)
		}
		if lead := signals[0]; lead.source == "conditions" && lead.tone == busy && g.source == "conditions" && lead.message != g.message {
			g.message = lead.message + "; " + g.message
		}
		return g.reading(Pending)
	}
	if g, ok := first(signals, paused); ok {
		if s.pauseRequested() {
			return g.reading(Paused)
		}
		g.message += ", but nothing in its spec or annotations asks for that"
		return g.reading(Pending)
	}
	if g, ok := first(signals, busy); ok {
		return g.reading(Pending)
	}
	if g, ok := first(signals, good); ok {
		return s.unlessContradicted(g.reading(Ready))
	}
	if hints := s.hints(false); len(hints) > 0 && s.rule.Status == noRule {
		return hints[0].reading(Pending)
	}
	return s.withoutEvidence(signals)
}

func (s resource) signals() []signal {
	phases := s.phaseSignals(s.status, "")
	summaryGood := has(phases, good)
	signals := slices.Concat(s.conditionSignals(s.conditions, summaryGood), phases, s.flagSignals(s.status, ""))
	summaryGood = summaryGood || s.summaryTrue
	signals = slices.Concat(signals, s.errorSignals(s.status, "", summaryGood), s.replicaSignals(summaryGood))
	for _, part := range s.parts() {
		signals = append(signals, s.partSignals(part)...)
	}
	if summaryGood {
		return signals
	}
	details := append(s.detailSignals(s.status, "", 0), s.namedCounts(s.status, "")...)
	if len(signals) > 0 {
		// A part that is switched off, or whose state is unknown, does not decide for the whole object.
		details = slices.DeleteFunc(details, func(g signal) bool { return g.tone == paused || g.reason == "Unknown" })
	}
	if len(s.conditions) > 0 && !has(signals, good) {
		details = slices.DeleteFunc(details, func(g signal) bool { return g.tone == good })
	}
	signals = append(signals, details...)
	if len(phases) > 0 {
		// Counts and parts do not outweigh a phase that is not understood.
		signals = slices.DeleteFunc(signals, func(g signal) bool { return g.tone == good && g.source != "conditions" && g.source != "flag" })
	}
	return signals
}

// stalled reports the one condition that by convention means giving up.
func (s resource) stalled(c condition) bool {
	return c.kind == "Stalled" && c.status == "true" && !s.outdated(c.generation)
}

func (s resource) withoutEvidence(signals []signal) Reading {
	if len(signals) > 0 {
		g := signals[0]
		g.message = "nothing in the status says that it is ready: " + g.message
		// An operator that reports conditions has a positive one for the end of its work.
		if s.runsOnce || slices.ContainsFunc(signals, func(g signal) bool { return g.source != "phase" }) {
			return g.reading(Pending)
		}
		return s.unlessContradicted(g.inconclusive())
	}
	if blank(map[string]any(s.status)) {
		if s.recurs {
			return Reading{State: Unverified, Reason: "NoStatus", Message: "it has not run yet", Rule: "convention/no-status", Basis: NoStatus}
		}
		return Reading{State: Pending, Reason: "NoStatus", Message: "no controller has reported", Rule: "convention/no-status", Basis: NoStatus}
	}
	if s.unfinished() {
		return signal{reason: "NotFinished", message: "nothing in the status says that it has finished", source: "work"}.reading(Pending)
	}
	if code, _ := s.status.count("phase", "state", "status"); code != 0 {
		return Reading{State: Unverified, Reason: "UnknownStatus", Message: "its state is a number, whose meaning is not known", Rule: "convention/phase"}
	}
	return Reading{State: Unverified, Reason: "UnknownStatus", Message: "nothing in the status is about health", Rule: "kstatus", Basis: NoHealthFields}
}
