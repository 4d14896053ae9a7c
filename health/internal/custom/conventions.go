package custom

import (
	"cmp"
	"slices"
	"strings"
)

// signal is one thing that a status says about health.
type signal struct {
	tone    tone
	reason  string
	message string
	// source names the convention that read it.
	source string
	// path is the field that a phase was read from.
	path string
}

func (g signal) reading(state State) Reading {
	return Reading{State: state, Reason: cmp.Or(g.reason, "Status"), Message: oneLine(g.message), Rule: "convention/" + g.source}
}

// doubt is the reading of a signal that holds an object back only for a while.
func (g signal) doubt() Reading {
	reading := g.reading(Pending)
	reading.Basis = Unclear
	return reading
}

func first(signals []signal, tones ...tone) (signal, bool) {
	i := slices.IndexFunc(signals, func(g signal) bool { return slices.Contains(tones, g.tone) })
	if i < 0 {
		return signal{}, false
	}
	return signals[i], true
}

func has(signals []signal, tones ...tone) bool {
	_, ok := first(signals, tones...)
	return ok
}

// camel turns a phrase into one word for programs.
func camel(phrase string) string {
	var word strings.Builder
	for _, part := range split(phrase) {
		runes := []rune(part)
		word.WriteString(strings.ToUpper(string(runes[:1])) + string(runes[1:]))
	}
	return word.String()
}

// suspension finds a switch in the spec or annotations that holds the controller.
func (s subject) suspension() (Reading, bool) {
	paused := func(what string) (Reading, bool) {
		return signal{reason: "Suspended", message: what + " is set, so changes are not acted on", source: "suspension"}.reading(Paused), true
	}
	spec := s.object.child("spec")
	for _, name := range []string{"suspend", "suspended", "paused", "pause"} {
		if spec.text(name) == "true" {
			return paused("spec." + name)
		}
	}
	for _, path := range []string{"updateStrategy.paused", "updateStrategy.rollingUpdate.paused", "strategy.paused", "runPolicy.suspend"} {
		if slices.Contains(spec.at(path), any(true)) {
			return paused("spec." + path)
		}
	}
	annotations := s.object.child("metadata").child("annotations")
	for _, key := range annotations.names() {
		_, name, _ := strings.Cut(key, "/")
		if (name == "paused" || name == "pause-reconciliation" || name == "reconcile-paused") && annotations.text(key) == "true" {
			return paused("the annotation " + key)
		}
	}
	return Reading{}, false
}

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
	if hints := s.hints(false); len(hints) > 0 && s.rule.Status == unknown {
		return hints[0].doubt()
	}
	return s.inconclusive(signals)
}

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
	hints := s.hints(s.settled || has(phases, good))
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

func (s subject) signals() []signal {
	phases := s.phaseSignals(s.status, "")
	vouched := has(phases, good)
	signals := slices.Concat(s.conditionSignals(s.conditions, vouched), phases, s.flagSignals(s.status, ""))
	vouched = vouched || s.settled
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

// ended reports whether the object is a piece of work that is over.
func (s subject) ended() bool {
	return s.runsOnce && s.status.text("completionTime", "completionTimestamp", "completedAt", "completedTime", "timeCompleted",
		"finishedAt", "finishedTime", "finishTime", "endTime", "endTimestamp") != ""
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
