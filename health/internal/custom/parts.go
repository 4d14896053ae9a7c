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
		items := objects(s.status[name])
		if name == "parents" {
			items = s.currentParents(items)
		}
		for _, item := range items {
			if item["conditions"] != nil {
				label := cmp.Or(item.text("name"), item.child("parentRef").text("name"), item.child("ancestorRef").text("name"))
				parts = append(parts, part{item, strings.TrimSpace(strings.TrimSuffix(name, "s") + " " + label)})
			}
		}
	}
	return parts
}

// currentParents returns a route's status for each parent in its spec, which is empty for one that
// has not reported. Controllers may leave behind the entry of a parent that the spec has dropped.
func (s resource) currentParents(entries []fields) []fields {
	parents := objects(s.object.child("spec")["parentRefs"])
	if len(parents) == 0 || !slices.ContainsFunc(entries, func(entry fields) bool { return entry["parentRef"] != nil }) {
		return entries
	}
	namespace := s.object.child("metadata").text("namespace")
	var current []fields
	for _, parent := range parents {
		var exact, loose []fields
		for _, entry := range entries {
			ref := entry.child("parentRef")
			// Some controllers leave out the listener, and some add it.
			agrees := func(field string) bool {
				return ref.text(field) == parent.text(field) || ref.text(field) == "" || parent.text(field) == ""
			}
			switch {
			case ref.text("name") != parent.text("name"), cmp.Or(ref.text("kind"), "Gateway") != cmp.Or(parent.text("kind"), "Gateway"),
				namespace != "" && cmp.Or(ref.text("namespace"), namespace) != cmp.Or(parent.text("namespace"), namespace):
			case ref.text("sectionName") == parent.text("sectionName") && ref.text("port") == parent.text("port"):
				exact = append(exact, entry)
			case agrees("sectionName") && agrees("port"):
				loose = append(loose, entry)
			}
		}
		switch {
		case len(exact) > 0:
			current = append(current, exact...)
		case len(loose) > 0:
			current = append(current, loose...)
		default:
			current = append(current, fields{"parentRef": map[string]any(parent), "conditions": []any{}})
		}
	}
	return current
}

func (s resource) partSignals(p part) []signal {
	signals := s.conditionSignals(conditionsOf(p.fields, s.rule.Ignore), false)
	if len(signals) == 0 {
		signals = []signal{{tone: busy, reason: "NoConditions", message: "has not reported yet"}}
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
		// parts has read those parents that count.
		if name == conditions || name == "parents" && depth == 0 && len(s.parts()) > 0 || s.words.Past.hasAny(words) {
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
