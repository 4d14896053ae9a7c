package custom

import (
	"slices"
	"strings"
)

// workOf reports whether a kind's name is that of a piece of work that ends,
// or of one that is started again and again.
func (v *vocabulary) workOf(kind string) (once, recurring bool) {
	words := split(strings.TrimSuffix(kind, "Session"))
	work, repeated := v.Work[last(words)] || v.Work[strings.Join(words[max(0, len(words)-2):], "")], v.Recurring.hasAny(words)
	return work && !repeated, work && repeated
}

// ended reports whether the object is a piece of work that is over.
func (s resource) ended() bool {
	return s.runsOnce && s.status.text("completionTime", "completionTimestamp", "completedAt", "completedTime", "timeCompleted",
		"finishedAt", "finishedTime", "finishTime", "endTime", "endTimestamp") != ""
}

// unfinished reports whether a piece of work has a status but no sign of an end.
func (s resource) unfinished() bool {
	ends := func(name string) bool { return s.words.Ending.hasAny(split(name)) && !blank(s.status[name]) }
	return s.runsOnce && !s.words.Done[fold(s.status.text("reason"))] && !slices.ContainsFunc(s.status.names(), ends)
}
