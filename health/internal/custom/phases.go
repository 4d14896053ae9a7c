package custom

import (
	"cmp"
	"slices"
	"strings"
)

// maxDepth is how far below the status its parts are looked for.
const maxDepth = 3

// part is a piece of a status with conditions of its own: a route's standing
// with one gateway, for one.
type part struct {
	fields

	path string
}

// parts returns the pieces that count whatever the top of the status says.
func (s subject) parts() []part {
	var parts []part
	for _, name := range []string{"parents", "ancestors", "listeners"} {
		for _, item := range objects(s.status[name]) {
			if item["conditions"] != nil {
				label := cmp.Or(item.text("name"), item.child("parentRef").text("name"), item.child("ancestorRef").text("name"))
				parts = append(parts, part{item, strings.TrimSpace(strings.TrimSuffix(name, "s") + " " + label)})
			}
		}
	}
	return parts
}

func (s subject) partSignals(p part) []signal {
	signals := s.conditionSignals(conditionsOf(p.fields, s.rule.Ignore), false)
	if len(signals) == 0 {
		signals = []signal{{tone: busy, reason: "NoConditions", message: "no conditions yet"}}
	}
	for i := range signals {
		signals[i].message, signals[i].source = p.path+": "+signals[i].message, "nested-conditions"
	}
	return signals
}

// phaseSignals reads the fields that give the state of the whole in a word.
func (s subject) phaseSignals(status fields, path string) []signal {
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

func (s subject) phraseSignal(holder fields, path, phrase string) signal {
	t := s.words.toneOf(phrase)
	end := last(split(phrase))
	switch {
	case t == neutral && (s.words.Resting[end] || s.recurs && end == "scheduled"):
		t = good
	case t == neutral && (s.words.Activity[end] || s.words.Milestone[end]):
		t = busy
	case t == good && s.isStep(phrase):
		t = neutral
	}
	if t == good && s.runsOnce && path != "result" && !s.words.Done[end] && !s.words.Summary[end] {
		t = busy
	}
	message := path + " is " + phrase
	if detail := holder.text("message", "phaseReason", "statusMessage", "errorMessage", "failureMessage", "reason", "description"); detail != "" {
		message += ": " + detail
	}
	reason := camel(phrase)
	if reason == "" || len(split(phrase)) > 6 {
		reason = "Status"
	}
	return signal{tone: t, reason: reason, message: message, source: "phase", path: path}
}

// isStep reports whether a phase such as VolumeCreated is about something else
// than the object itself.
func (s subject) isStep(phrase string) bool {
	words := split(phrase)
	return len(words) > 1 && s.words.Made[last(words)] && !s.words.Done.hasAny(words) &&
		!slices.Contains(split(s.kind), words[len(words)-2])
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

// flagSignals reads fields such as ready: true.
func (s subject) flagSignals(status fields, path string) []signal {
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

// errorSignals reads fields that hold an error. One that is called the last
// error is often kept after it has passed, so a good summary outweighs it.
func (s subject) errorSignals(status fields, path string, vouched bool) []signal {
	var signals []signal
	for _, name := range status.names() {
		if !s.holdsError(name, status[name], vouched) {
			continue
		}
		message := path + name + ": " + cmp.Or(errorText(status[name]), "is set")
		signals = append(signals, signal{tone: bad, reason: "Error", message: message, source: "error"})
	}
	return signals
}

func (s subject) holdsError(name string, value any, vouched bool) bool {
	if blank(value) {
		return false
	}
	if s.words.Error[fold(name)] {
		return !vouched || !strings.HasPrefix(name, "last")
	}
	// One with a longer name, such as provisioningError, may be about a part only.
	_, isFlag := value.(bool)
	_, isCount := number(value)
	return !isFlag && !isCount && !vouched && !s.words.Aside.hasAny(split(name)) &&
		(strings.HasSuffix(name, "Error") || strings.HasSuffix(name, "ErrorMessage") || strings.HasSuffix(name, "Failure"))
}

func errorText(value any) string {
	switch value := value.(type) {
	case []any:
		if len(value) > 0 {
			return errorText(value[0])
		}
	case map[string]any:
		return fields(value).text("message", "description", "error", "reason")
	}
	return scalar(value)
}

// detailSignals searches a status that has no summary: fields such as
// jobManagerStatus, and the states of its parts.
func (s subject) detailSignals(status fields, path string, depth int) []signal {
	var signals []signal
	for _, name := range status.names() {
		words := split(name)
		if name == "conditions" || s.words.Past.hasAny(words) {
			continue
		}
		if phrase, ok := status[name].(string); ok {
			if phrase != "" && len(words) > 1 && s.words.Phase[last(words)] && !s.words.Phase[fold(name)] {
				signals = append(signals, s.phraseSignal(status, path+name, phrase))
			}
			continue
		}
		if depth < maxDepth {
			for _, inner := range objects(status[name]) {
				signals = append(signals, s.innerSignals(inner, path+name+".", depth+1)...)
			}
		}
	}
	return signals
}

func (s subject) innerSignals(inner fields, path string, depth int) []signal {
	phases := s.phaseSignals(inner, path)
	conditions := s.conditionSignals(conditionsOf(inner, s.rule.Ignore), has(phases, good))
	for i := range conditions {
		conditions[i].message = strings.TrimSuffix(path, ".") + ": " + conditions[i].message
	}
	signals := slices.Concat(conditions, phases, s.flagSignals(inner, path), ratioSignals(inner, path), partCount(inner, path), s.namedCounts(inner, path))
	signals = append(signals, s.errorSignals(inner, path, has(signals, good))...)
	if has(phases, good) {
		return signals
	}
	return append(signals, s.detailSignals(inner, path, depth)...)
}
