package custom

import "slices"

// byConvention gathers what the status says. It is ready only when something
// speaks for that and nothing against.
func (s subject) byConvention() Reading {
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
	if g, ok := first(signals, held); ok {
		return g.reading(Paused)
	}
	if g, ok := first(signals, busy); ok {
		return g.reading(Pending)
	}
	if g, ok := first(signals, good); ok {
		return s.unlessDoubted(g.reading(Ready))
	}
	if hints := s.hints(false); len(hints) > 0 && s.rule.Status == noRule {
		return hints[0].doubt()
	}
	return s.inconclusive(signals)
}

func (s subject) signals() []signal {
	phases := s.phaseSignals(s.status, "")
	vouched := has(phases, good)
	signals := slices.Concat(s.conditionSignals(s.conditions, vouched), phases, s.flagSignals(s.status, ""))
	vouched = vouched || s.summaryTrue
	signals = slices.Concat(signals, s.errorSignals(s.status, "", vouched), s.replicaSignals(vouched))
	for _, part := range s.parts() {
		signals = append(signals, s.partSignals(part)...)
	}
	if vouched {
		return signals
	}
	details := append(s.detailSignals(s.status, "", 0), s.namedCounts(s.status, "")...)
	if len(signals) > 0 {
		// A part that is switched off, or that nothing is known of, does not speak for the whole.
		details = slices.DeleteFunc(details, func(g signal) bool { return g.tone == held || g.reason == "Unknown" })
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
func (s subject) stalled(c condition) bool {
	return c.kind == "Stalled" && c.status == "true" && !s.stale(c.generation)
}

func (s subject) inconclusive(signals []signal) Reading {
	if len(signals) > 0 {
		g := signals[0]
		g.message = "nothing in the status says that it is ready: " + g.message
		reading := g.reading(Pending)
		if !s.runsOnce {
			reading.Basis = Unclear
		}
		return reading
	}
	if blank(map[string]any(s.status)) {
		if s.recurs {
			return Reading{State: Unverified, Reason: "NoStatus", Message: "it has not run yet", Rule: "convention/no-status", Basis: Silent}
		}
		return Reading{State: Pending, Reason: "NoStatus", Message: "no controller has reported", Rule: "convention/no-status", Basis: Silent}
	}
	if s.unfinished() {
		return signal{reason: "NotFinished", message: "nothing in the status says that it has finished", source: "work"}.doubt()
	}
	if code, _ := s.status.count("phase", "state", "status"); code != 0 {
		return Reading{State: Unverified, Reason: "UnknownStatus", Message: "its state is a number, whose meaning is not known", Rule: "convention/phase"}
	}
	return Reading{State: Unverified, Reason: "UnknownStatus", Message: "nothing in the status is about health", Rule: "kstatus", Basis: Opaque}
}
