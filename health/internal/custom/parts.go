package custom

import (
	"cmp"
	"slices"
	"strings"
)

// maxDepth is how far below the status its parts are looked for.
const maxDepth = 3

// part is a nested object with conditions of its own, such as a route's status for one gateway.
type part struct {
	fields

	path string
}

// parts returns the pieces that count whatever the top of the status says.
func (s resource) parts() []part {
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

func (s resource) partSignals(p part) []signal {
	signals := s.conditionSignals(conditionsOf(p.fields, s.rule.Ignore), false)
	if len(signals) == 0 {
		signals = []signal{{tone: busy, reason: "NoConditions", message: "no conditions yet"}}
	}
	for i := range signals {
		signals[i].message, signals[i].source = p.path+": "+signals[i].message, "nested-conditions"
	}
	return signals
}

// detailSignals searches a status that has no summary: fields such as
// jobManagerStatus, and the states of its parts.
func (s resource) detailSignals(status fields, path string, depth int) []signal {
	var signals []signal
	conditions := conditionsField(status)
	for _, name := range status.names() {
		words := split(name)
		if name == conditions || s.words.Past.hasAny(words) {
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

func (s resource) innerSignals(inner fields, path string, depth int) []signal {
	phases := s.phaseSignals(inner, path)
	conditions := s.conditionSignals(conditionsOf(inner, s.rule.Ignore), has(phases, good))
	for i := range conditions {
		conditions[i].message = strings.TrimSuffix(path, ".") + ": " + conditions[i].message
	}
	signals := slices.Concat(conditions, phases, s.flagSignals(inner, path), ratioSignals(inner, path), partCount(inner, path), s.namedCounts(inner, path))
	signals = append(signals, s.errorSignals(inner, path, has(signals, good))...)
	for i := range signals {
		signals[i].path = cmp.Or(signals[i].path, path)
	}
	if has(phases, good) {
		return signals
	}
	return append(signals, s.detailSignals(inner, path, depth)...)
}
