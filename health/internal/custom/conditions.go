package custom

import (
	"cmp"
	"slices"
	"strings"
)

// condition is one entry of a status's conditions.
type condition struct {
	kind     string
	status   string // in lower case: true, false, unknown or a word of the operator's
	reason   string
	message  string
	severity string
	// generation is the one that it is about; 0 when it does not say.
	generation int64
	// bare says that it has no status: some list a condition only while it holds.
	bare bool
	// superseded says that the list is a log, and that this is not its end.
	superseded bool
}

// conditionsOf returns the conditions of a status, or of a part of one, but
// for the types to ignore. Of several with one type the last counts.
func conditionsOf(status fields, ignore []string) []condition {
	var conditions []condition
	seen := map[string]bool{}
	isLog := false
	for _, entry := range slices.Backward(conditionEntries(status)) {
		c := condition{
			kind:     entry.text("type"),
			status:   cmp.Or(strings.ToLower(entry.text("status")), "unknown"),
			reason:   entry.text("reason"),
			message:  entry.text("message"),
			severity: entry.text("severity"),
			bare:     entry["status"] == nil,
		}
		c.generation, _ = entry.count("observedGeneration")
		isLog = isLog || seen[c.kind]
		if c.kind != "" && !seen[c.kind] && !slices.Contains(ignore, c.kind) {
			conditions = append(conditions, c)
			seen[c.kind] = true
		}
	}
	for i := range conditions {
		conditions[i].superseded = isLog && i > 0
	}
	slices.Reverse(conditions)
	return conditions
}

// conditionEntries also takes conditions that are kept in a map by type.
func conditionEntries(status fields) []fields {
	name := conditionsField(status)
	byType := status.child(name)
	if byType == nil || byType["type"] != nil || name != "conditions" {
		return objects(status[name])
	}
	var entries []fields
	for _, kind := range byType.names() {
		c := byType.child(kind)
		entries = append(entries, fields{
			"type": kind, "status": c["status"], "reason": c["reason"],
			"message": c["message"], "observedGeneration": c["observedGeneration"],
		})
	}
	return entries
}

// conditionsField returns the name under which a status keeps its conditions:
// the usual one, or else one such as clusterConditions.
func conditionsField(status fields) string {
	if status["conditions"] == nil {
		for _, name := range status.names() {
			entries := objects(status[name])
			if (name == "condition" || strings.HasSuffix(name, "Conditions")) && len(entries) > 0 && entries[0].text("type") != "" {
				return name
			}
		}
	}
	return "conditions"
}

// words returns the words of the type, without a prefix such as "example.com/".
func (c condition) words() []string {
	return split(c.kind[strings.LastIndexAny(c.kind, "/.")+1:])
}

func (c condition) name() string { return strings.Join(c.words(), "") }

func (c condition) signal(t tone) signal {
	text := c.kind
	if !c.bare {
		text += "=" + camel(c.status)
	}
	if detail := cmp.Or(c.message, c.reason); detail != "" {
		text += ": " + detail
	}
	reason := c.reason
	if reason == "" || strings.Contains(reason, " ") {
		reason = camel(strings.Join(c.words(), " "))
		if c.status != "true" && !c.bare {
			reason = "Not" + reason
		}
	}
	return signal{tone: t, reason: reason, message: text, source: "conditions"}
}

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
