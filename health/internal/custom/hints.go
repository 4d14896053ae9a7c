package custom

import (
	"fmt"
	"strconv"
	"strings"
)

// hints reads the fields that no convention names, by the words in their names
// and values. A hint can only speak against an object, and is not conclusive.
func (s subject) hints(vouched bool) []signal {
	var signals []signal
	for _, name := range s.status.names() {
		words := split(name)
		if len(words) == 0 || name == "conditions" || s.words.Aside.hasAny(words) {
			continue
		}
		if message := s.hint(name, words, vouched); message != "" {
			signals = append(signals, signal{tone: busy, reason: camel(name), message: message, source: "hint"})
		}
	}
	return signals
}

func (s subject) hint(name string, words []string, vouched bool) string {
	if message := s.shortfall(name, words, vouched); message != "" || s.words.Past.hasAny(words) || blank(s.status[name]) {
		return message
	}
	switch value := s.status[name].(type) {
	case bool: // As in isUpgrading.
		if s.words.polarity(condition{kind: strings.TrimPrefix(name, "is"), status: "true"}) >= busy {
			return name + " is true"
		}
	case string: // As in robustness: degraded.
		if word := fold(value); !s.words.Naming[last(words)] && (s.words.Alarm[word] || s.words.Busy[word] && strings.HasSuffix(word, "ing")) {
			return name + " is " + value
		}
	case []any: // As in failedNamespaces.
		if s.words.Alarm[words[0]] || len(words) == 1 && s.words.Busy[name] {
			return name + " is not empty"
		}
	case map[string]any: // As in tasks: {total: 2, failed: 2}.
		if code := fields(value).text("code"); s.words.Phase[last(words)] && s.words.toneOf(code) == bad {
			return name + ".code is " + code
		}
		total, _ := fields(value).count("total")
		if failed, _ := fields(value).count("failed"); failed > 0 && total > 0 && !s.runsOnce && !s.recurs {
			return fmt.Sprintf("%s: %d of %d failed", name, failed, total)
		}
	default: // As in failedRunners. Beside a good summary it may well count the past.
		if s.words.Alarm[words[0]] && !vouched && !s.runsOnce && !s.recurs {
			return name + " is " + scalar(value)
		}
	}
	return ""
}

// shortfall reads a field that says that something is still to come.
func (s subject) shortfall(name string, words []string, vouched bool) string {
	text := s.status.text(name)
	switch {
	case name == "progress" && isPartway(text):
		return name + " is " + text
	case vouched:
	case name == "phase" && s.status[name] == "" && len(s.conditions) == 0:
		return "it has no phase yet"
	case len(words) > 1 && strings.EqualFold(text, "false") && (last(words) == "ready" || last(words) == "healthy" || s.words.Made[last(words)]):
		return name + " is " + text
	case (name == "message" || name == "reason") && len(s.conditions) == 0 && s.words.toneOf(text) >= busy:
		return text
	}
	return s.unreached(name)
}

// isPartway reads progress that is written as 2/5 or 40%.
func isPartway(text string) bool {
	done, all, _ := strings.Cut(strings.Replace(text, "%", "/100", 1), "/")
	have, haveErr := strconv.ParseFloat(done, 64)
	want, wantErr := strconv.ParseFloat(all, 64)
	return haveErr == nil && wantErr == nil && have < want
}

// unreached compares a field such as currentVersion with the one that it aims
// at. Numbers are left out: an autoscaler's are always on the move.
func (s subject) unreached(name string) string {
	stem, ok := strings.CutPrefix(name, "current")
	current, goal := s.status.text(name), s.status.text("desired"+stem, "target"+stem)
	if _, isCount := number(current); !ok || isCount || current == "" || goal == "" || strings.EqualFold(current, goal) {
		return ""
	}
	return fmt.Sprintf("%s is %s, and is to become %s", name, current, goal)
}
