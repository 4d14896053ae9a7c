package custom

import (
	"cmp"
	"fmt"
	"strings"
)

// field is one field of a status, or of a part of one.
type field struct {
	name  string
	words []string
	value any
	// text is the value if that is a scalar.
	text string
}

// hints reads the fields that no convention names, by the words in their names and values. A hint
// can only count against an object. Each helper returns the text that follows the field's name in
// the message, or "".
func (s resource) hints(summaryGood bool) []signal {
	var signals []signal
	for _, f := range s.hintFields(s.status) {
		problem := cmp.Or(s.unreached(f), s.alarming(f, summaryGood))
		if !summaryGood {
			problem = cmp.Or(problem, s.unsummarized(f), s.lagsWithin(f, 1))
		}
		if problem != "" {
			signals = append(signals, signal{tone: busy, reason: camel(f.name), message: f.name + problem, source: "hint"})
		}
	}
	return signals
}

func (s resource) hintFields(status fields) []field {
	var found []field
	for _, name := range status.names() {
		if words := split(name); len(words) > 0 && name != "conditions" && !s.words.Aside.hasAny(words) {
			found = append(found, field{name, words, status[name], status.text(name)})
		}
	}
	return found
}

// alarming reads a field whose name or value indicates a problem or ongoing work.
func (s resource) alarming(f field, summaryGood bool) string {
	if s.words.Past.hasAny(f.words) || blank(f.value) {
		return ""
	}
	var alarming bool
	switch value := f.value.(type) {
	case bool: // As in isUpgrading and needsRestart.
		polarity := s.words.polarity(condition{kind: strings.TrimPrefix(f.name, "is"), status: "true"})
		alarming = polarity >= busy && f.words[0] != "non" || f.words[0] == "needs"
	case string: // As in robustness: degraded.
		alarming = s.words.isAlarm(fold(value)) && !s.words.Naming[last(f.words)]
	case []any: // As in failedNamespaces. Work may fail in part and yet end well.
		alarming = s.words.Alarm[f.words[0]] && (!s.ended() || !summaryGood) || len(f.words) == 1 && s.words.Busy[f.name]
	case map[string]any:
		return cmp.Or(s.failedShare(value), s.alarmingState(f, value))
	default: // As in failedRunners, which beside a good summary may well count the past.
		lacking := s.words.Lacking[f.words[0]] && (len(f.words) == 1 || s.words.Member.hasAny(f.words))
		alarming = !s.runsOnce && !s.recurs && (lacking || s.words.Alarm[f.words[0]] && !summaryGood)
	}
	if !alarming {
		return ""
	}
	return " is " + cmp.Or(f.text, "not empty")
}

// failedShare reads the likes of tasks: {total: 2, failed: 2}.
func (s resource) failedShare(counts fields) string {
	total, _ := counts.count("total")
	if failed, _ := counts.count("failed"); failed > 0 && total > 0 && !s.runsOnce && !s.recurs {
		return fmt.Sprintf(": %d of %d failed", failed, total)
	}
	return ""
}

// maxStateWords tells the name of a state from a sentence.
const maxStateWords = 3

// alarmingState reads states that are kept by name, as in nodeStatus: {a: DownloadError}.
func (s resource) alarmingState(f field, states fields) string {
	if !s.words.Phase[last(f.words)] {
		return ""
	}
	for _, state := range s.hintFields(states) {
		words := split(state.text)
		isState := len(words) <= maxStateWords && !s.words.Naming[last(state.words)] && !s.words.Past.hasAny(state.words)
		if isState && s.words.isAlarm(last(words)) && !s.words.Negation.hasAny(words) || state.name == "code" && s.words.toneOf(state.text) == bad {
			return "." + state.name + " is " + state.text
		}
	}
	return ""
}

// unsummarized reads a field that matters only where nothing sums the status up.
func (s resource) unsummarized(f field) string {
	switch {
	case f.name == "phase" && f.value == "" && len(s.conditions) == 0:
		return " is not set yet"
	case (last(f.words) == "message" || f.name == "reason") && len(s.conditions) == 0 && s.words.toneOf(f.text) >= busy:
		return ": " + f.text
	case len(f.words) > 1 && s.words.Made[last(f.words)] && strings.EqualFold(f.text, "false"):
		return " is false"
	}
	return ""
}

// lagsWithin looks for something that is not up yet, in a field and below it.
func (s resource) lagsWithin(f field, depth int) string {
	_, isList := f.value.([]any)
	switch {
	case s.words.Past.hasAny(f.words):
		return ""
	case len(f.words) > 1 && s.words.Up[last(f.words)] && strings.EqualFold(f.text, "false"): // As in podIsReady.
		return " is false"
	case isList && !blank(f.value) && s.words.isAlarm(f.name): // As in pods: {starting: [a]}.
		return " is not empty"
	case depth > maxDepth:
		return ""
	}
	for _, part := range objects(f.value) {
		for _, inner := range s.hintFields(part) {
			if problem := s.lagsWithin(inner, depth+1); problem != "" {
				return "." + inner.name + problem
			}
		}
	}
	return ""
}

// errorSignals reads fields that hold an error. One that is called the last
// error is often kept after it has passed, so a good summary outweighs it.
func (s resource) errorSignals(status fields, path string, summaryGood bool) []signal {
	var signals []signal
	for _, name := range status.names() {
		if !s.holdsError(name, status[name], summaryGood) {
			continue
		}
		message := path + name + ": " + cmp.Or(errorText(status[name]), "is set")
		signals = append(signals, signal{tone: bad, reason: "Error", message: message, source: "error"})
	}
	return signals
}

func (s resource) holdsError(name string, value any, summaryGood bool) bool {
	if blank(value) {
		return false
	}
	if s.words.Error[fold(name)] {
		return !summaryGood || !strings.HasPrefix(name, "last")
	}
	// One with a longer name, such as provisioningError, may be about a part only.
	_, isFlag := value.(bool)
	_, isCount := number(value)
	return !isFlag && !isCount && !summaryGood && !s.words.Aside.hasAny(split(name)) &&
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
