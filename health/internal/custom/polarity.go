package custom

import (
	"slices"
	"strings"
)

// polarity returns what it means for a condition of this type to be true.
func (v *vocabulary) polarity(c condition) tone {
	words := c.words()
	if len(words) == 0 || v.isAdvisory(c) {
		return neutral
	}
	negated, end := v.Negation.hasAny(words), v.wordTone(last(words))
	switch {
	case strings.HasSuffix(c.name(), "outofsync"):
		return bad
	case v.wordTone(c.name()) == good, strings.HasSuffix(c.name(), "uptodate") && !negated:
		return good
	case v.Busy[words[0]] && (last(words) == "up" || last(words) == "down"):
		return busy
	case v.Bad.hasAny(words) && end != good, end == bad:
		if negated {
			return good
		}
		return bad
	case end == good && negated:
		return bad
	case v.Negation[words[0]]:
		return bad
	case negated:
		return neutral
	case end == neutral && (v.Busy[words[0]] || v.Waiting[words[0]]) && strings.HasSuffix(words[0], "ing"):
		return busy
	case end == neutral && len(words) > 1 && v.Essential[words[0]] && c.status == "false" && v.toneOf(c.reason) == bad: // ValidPipeline
		return good
	case end == neutral && v.soundsPositive(last(words)) && (c.status == "true" || v.toneOf(c.reason) >= busy):
		return good
	}
	return end
}

func (v *vocabulary) isAdvisory(c condition) bool {
	return v.Advisory[c.name()] || v.Advisory.hasAny(c.words())
}

// isAboutWorkload reports whether a condition is about the health or the pods of a workload.
func (v *vocabulary) isAboutWorkload(c condition) bool {
	end := last(c.words())
	return end == "healthy" || end == "ready" && v.Member.hasAny(c.words())
}

// soundsPositive guesses that an unknown word, such as Advertised or Discoverable, is good when
// true.
func (v *vocabulary) soundsPositive(word string) bool {
	return (strings.HasSuffix(word, "ed") || strings.HasSuffix(word, "able")) &&
		!strings.HasPrefix(word, "un") && !v.Milestone[word] && !v.Plain[word]
}

// summaryOf returns the condition that sums up the object. Ready comes before any other.
func (v *vocabulary) summaryOf(conditions []condition) (condition, bool) {
	i := slices.IndexFunc(conditions, func(c condition) bool { return c.name() == "ready" })
	if i < 0 {
		i = slices.IndexFunc(conditions, func(c condition) bool { return v.Summary[c.name()] && c.status == "true" })
	}
	if i < 0 {
		i = slices.IndexFunc(conditions, func(c condition) bool { return v.Summary[c.name()] })
	}
	if i < 0 {
		return condition{}, false
	}
	return conditions[i], true
}
