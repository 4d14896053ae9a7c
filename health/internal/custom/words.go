package custom

import (
	"maps"
	"slices"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"
)

// wordSet is written in YAML as words with spaces between them.
type wordSet map[string]bool

func (s *wordSet) UnmarshalYAML(node *yaml.Node) error {
	var text string
	if err := node.Decode(&text); err != nil {
		return err
	}
	// A rule's words are added to a copy of the common ones.
	common := *s
	*s = wordSet{}
	maps.Copy(*s, common)
	for word := range strings.FieldsSeq(text) {
		(*s)[word] = true
	}
	return nil
}

func (s wordSet) hasAny(words []string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return s[word] })
}

// vocabulary is words.yaml, which says what each set is for.
type vocabulary struct {
	Good, Done, Milestone, Bad, Busy, Waiting, Paused, Idle, Negation wordSet
	Summary, Essential, Advisory                                      wordSet
	Activity, Alarm, Naming, Ending, Member, Made                     wordSet
	Resting, Plain, Aside, Up, Reached, Lacking                       wordSet
	Actual, Goal, Revision                                            wordSet
	Pause, Setting, Switch                                            wordSet
	Work, Recurring                                                   wordSet
	Phase, Flag, Error, Past                                          wordSet
}

// tone is what a phrase says about health, from best to worst after neutral.
type tone int

const (
	neutral tone = iota
	good
	paused
	busy
	bad
)

// toneOf reads a phase or a reason. A word of failure or of waiting counts
// wherever it stands; else the last known word does, as in UpgradeComplete.
func (v *vocabulary) toneOf(phrase string) tone {
	words := split(phrase)
	if t := v.wordTone(strings.Join(words, "")); t != neutral {
		return t
	}
	negated := v.Negation.hasAny(words)
	switch {
	case v.Bad.hasAny(words) && negated && v.Bad[last(words)] && v.Negation[words[max(0, len(words)-2)]]:
		return good
	case v.Bad.hasAny(words):
		return bad
	case v.Waiting.hasAny(words), negated:
		return busy
	case len(words) > 1 && v.Activity[words[len(words)-2]] && v.hasOnlyBegun(last(words)): // BuildRunning
		return busy
	case len(words) > 1 && words[0] == "running" && v.wordTone(last(words)) == neutral: // RunningUpgrade
		return neutral
	case len(words) > 1 && v.isOngoing(words[0]) && !v.Done[last(words)]:
		return busy
	}
	for i := 1; i < len(words)-1; i++ { // An ending of several words, as in ConfigOutOfSync.
		if t := v.wordTone(strings.Join(words[max(i, len(words)-3):], "")); t != neutral {
			return t
		}
	}
	for i, word := range slices.Backward(words) {
		if t := v.wordTone(word); t != neutral {
			return t
		}
		if (i == 0 || i == len(words)-1) && strings.HasSuffix(word, "ing") {
			return busy
		}
	}
	return neutral
}

// hasOnlyBegun reports whether a word says of an activity that it has only begun.
func (v *vocabulary) hasOnlyBegun(word string) bool {
	return word == "running" || word == "required" || word == "needed" || v.Milestone[word]
}

func (v *vocabulary) wordTone(word string) tone {
	switch {
	case v.Bad[word]:
		return bad
	case v.Busy[word], v.Waiting[word]:
		return busy
	case v.Paused[word]:
		return paused
	case v.Good[word], v.Done[word]:
		return good
	}
	for _, prefix := range []string{"un", "not", "non", "in", "dis"} {
		if rest, ok := strings.CutPrefix(word, prefix); ok && (v.Good[rest] || v.Done[rest] || v.Milestone[rest]) {
			return bad
		}
	}
	return neutral
}

// isAlarm reports whether a word alone indicates a problem or ongoing work.
func (v *vocabulary) isAlarm(word string) bool {
	return v.Alarm[word] || v.isOngoing(word) || word == "pending"
}

// isOngoing reports whether a word is the likes of "upgrading".
func (v *vocabulary) isOngoing(word string) bool {
	return v.Busy[word] && strings.HasSuffix(word, "ing")
}

// split breaks CamelCase, snake_case, kebab-case and prose into lower-case words.
func split(phrase string) []string {
	var spaced strings.Builder
	runes := []rune(phrase)
	for i, r := range runes {
		startsWord := i > 0 && unicode.IsUpper(r) &&
			(!unicode.IsUpper(runes[i-1]) || i+1 < len(runes) && unicode.IsLower(runes[i+1]))
		if startsWord {
			spaced.WriteByte(' ')
		}
		spaced.WriteRune(unicode.ToLower(r))
	}
	return strings.FieldsFunc(spaced.String(), func(r rune) bool { return !unicode.IsLetter(r) })
}

// fold gives one spelling to UpToDate, UP_TO_DATE and "up to date".
func fold(phrase string) string { return strings.Join(split(phrase), "") }

// camel turns a phrase into one word for programs.
func camel(phrase string) string {
	var word strings.Builder
	for _, part := range split(phrase) {
		runes := []rune(part)
		word.WriteString(strings.ToUpper(string(runes[:1])) + string(runes[1:]))
	}
	return word.String()
}

func last(words []string) string {
	if len(words) == 0 {
		return ""
	}
	return words[len(words)-1]
}
