package custom

import (
	"fmt"
	"slices"
)

// observedGeneration returns the generation that the whole status is about.
func (s resource) observedGeneration() int64 {
	n, _ := s.status.count("observedGeneration", "lastObservedGeneration", "reconciledGeneration",
		"lastReconciledGeneration", "lastEvaluatedGeneration", "observedSpecGeneration", "lastGeneration",
		"lastAppliedGeneration", "lastSyncedGeneration", "lastProcessedGeneration")
	if n == 0 {
		return s.syncedGeneration()
	}
	return n
}

// leastHash is the smallest observedGeneration that is taken for a hash made of digits.
const leastHash = 100_000

// outdated reports whether an observedGeneration is below the current generation. Zero means that
// it was never set.
func (s resource) outdated(observed int64) bool {
	return observed != 0 && observed < s.generation
}

// conditionLists returns the object's conditions and those of its parts.
func (s resource) conditionLists() [][]condition {
	lists := [][]condition{s.conditions}
	for _, part := range s.parts() {
		lists = append(lists, conditionsOf(part.fields, s.rule.Ignore))
	}
	return lists
}

func (s resource) generationObserved() bool {
	current := func(c condition) bool { return c.generation == s.generation }
	return s.generation > 0 && (s.observedGeneration() == s.generation ||
		slices.ContainsFunc(s.conditionLists(), func(list []condition) bool { return slices.ContainsFunc(list, current) }))
}

// unobserved returns the earlier generation that the status is about, if it is.
func (s resource) unobserved() (int64, bool) {
	// A later generation is that of an object that this one was restored from.
	if observed := s.observedGeneration(); s.outdated(observed) || (s.generation > 0 && observed > s.generation && observed < leastHash) {
		return observed, true
	}
	for _, list := range s.conditionLists() {
		if observed := s.generationOf(list); s.outdated(observed) {
			return observed, true
		}
	}
	return 0, false
}

// generationOf goes by the summary, or else by the newest condition: one that
// marks a step long past is often never written again.
func (s resource) generationOf(conditions []condition) int64 {
	if summary, ok := s.words.summaryOf(conditions); ok && summary.generation != 0 {
		return summary.generation
	}
	var newest int64
	for _, c := range conditions {
		if s.words.Essential[c.name()] && s.outdated(c.generation) {
			return c.generation
		}
		newest = max(newest, c.generation)
	}
	return newest
}

func (s resource) hasCurrentSummary() bool {
	summary, ok := s.words.summaryOf(s.conditions)
	return ok && summary.generation == s.generation
}

func (s resource) unobservedReading(observed int64) Reading {
	message := fmt.Sprintf("has not observed generation %d", s.generation)
	if observed > 0 {
		message += fmt.Sprintf(" (its status is about generation %d)", observed)
	}
	return Reading{State: Pending, Reason: "GenerationNotObserved", Message: message, Rule: "convention/observed-generation", Basis: Unobserved}
}
