package custom

import (
	"slices"
	"strings"
)

// phaseSignals reads the fields that give the state of the whole in a word.
func (s resource) phaseSignals(status fields, path string) []signal {
	var signals []signal
	for _, name := range status.names() {
		if !s.words.Phase[fold(name)] {
			continue
		}
		holder, at, phrase := status, path+name, status[name]
		if inner := status.child(name); inner != nil { // As in health: {status: Healthy}.
			holder, phrase = inner, inner.text("status", "state", "phase")
		}
		if phrase, ok := phrase.(string); ok && phrase != "" {
			signals = append(signals, s.phraseSignal(holder, at, phrase))
		} else if code := status.text(name); code != "" && status.text("reason") != "" {
			// A number means nothing here, but a state that is fine needs no reason.
			signals = append(signals, s.phraseSignal(status, at, code))
		}
	}
	return signals
}

func (s resource) phraseSignal(holder fields, path, phrase string) signal {
	t := s.words.toneOf(phrase)
	end := last(split(phrase))
	switch {
	case t == neutral && (s.words.Resting[fold(phrase)] || s.recurs && end == "scheduled"):
		t = good
	case t == neutral && (s.words.Activity[end] || s.words.Milestone[end]):
		t = busy
	case t == good && s.isStep(phrase):
		t = busy
	}
	if t == good && s.runsOnce && path != "result" && !s.words.Done[end] && !s.words.Summary[end] {
		t = busy
	}
	message := path + " is " + phrase
	if detail := holder.text("message", "phaseReason", "statusMessage", "errorMessage", "failureMessage", "reason", "description"); detail != "" {
		message += ": " + detail
		// A phase in unknown words goes by its message. A state that is fine seldom needs one.
		if t == neutral && s.words.toneOf(detail) != good {
			t = busy
		}
	}
	if t == neutral && len(split(phrase)) > maxStateWords { // A sentence describes a problem.
		t = busy
	}
	reason := camel(phrase)
	if reason == "" || len(split(phrase)) > 6 {
		reason = "Status"
	}
	return signal{tone: t, reason: reason, message: message, source: "phase", path: path}
}

// isStep reports whether a phase such as VolumeCreated is about something else
// than the object itself.
func (s resource) isStep(phrase string) bool {
	words := split(phrase)
	return len(words) > 1 && s.words.Made[last(words)] && !s.words.Done.hasAny(words) &&
		!slices.Contains(split(s.kind), words[len(words)-2])
}

// flagSignals reads fields such as ready: true.
func (s resource) flagSignals(status fields, path string) []signal {
	var signals []signal
	for _, name := range status.names() {
		value := strings.ToLower(status.text(name))
		if (value != "true" && value != "false" && value != "unknown") || !s.words.Flag[fold(name)] {
			continue
		}
		g := signal{tone: good, reason: camel(name), message: path + name + " is " + value, source: "flag"}
		if value != "true" {
			g.tone, g.reason = busy, "Not"+g.reason
		}
		if detail := status.text("message", "reason"); detail != "" {
			g.message += ": " + detail
		}
		signals = append(signals, g)
	}
	return signals
}
