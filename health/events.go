package health

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"berth.dev/berth/object"
)

const (
	// eventWindow is how many events are read from each end of a long list.
	eventWindow = 64
	// maxMessageShapes is how many differently worded messages one reason may have. Beyond that the
	// first is kept, so that the cause does not keep changing.
	maxMessageShapes = 5
	// maxEventReasons is how many reasons are shown for one object.
	maxEventReasons = 3
)

// warningEvent is a Warning event, whichever of the two event APIs wrote it.
type warningEvent struct {
	name, reason, message string
	// field is the part of the object concerned, such as spec.containers{app}.
	field       string
	first, last time.Time
}

func readWarning(event *unstructured.Unstructured) warningEvent {
	at := func(path ...string) time.Time {
		t, _ := time.Parse(time.RFC3339, cmp.Or(stringOf(event, path...), "0001-01-01T00:00:00Z"))
		return t
	}
	first := latestOf(at("firstTimestamp"), at("eventTime"))
	if first.IsZero() {
		first = at("metadata", "creationTimestamp")
	}
	return warningEvent{
		name:    event.GetName(),
		reason:  stringOf(event, "reason"),
		message: strings.TrimPrefix(joinParts(stringOf(event, "message")), "(combined from similar events): "),
		field:   stringOf(event, "involvedObject", "fieldPath"),
		first:   first,
		last:    latestOf(first, at("lastTimestamp"), at("series", "lastObservedTime")),
	}
}

type warningEvents []warningEvent

// warningsAbout returns the Warning events about obj that were last seen at since or later. Of a
// very long list it reads only the oldest and the newest.
func warningsAbout(obj *unstructured.Unstructured, since time.Time, s Situation) warningEvents {
	events, _ := s.Cluster.Events(obj.GetNamespace(), obj.GetUID())
	since = since.Truncate(timeResolution)
	if len(events) > 2*eventWindow {
		start, _ := slices.BinarySearchFunc(events, since, func(e *unstructured.Unstructured, t time.Time) int {
			return readWarning(e).last.Compare(t)
		})
		events = events[start:]
	}
	if len(events) > 2*eventWindow {
		events = slices.Concat(events[:eventWindow], events[len(events)-eventWindow:])
	}
	var warnings warningEvents
	for _, event := range events {
		if w := readWarning(event); !w.last.Before(since) {
			warnings = append(warnings, w)
		}
	}
	return warnings
}

// fold sums up the events that match as one. Its message is that of the first
// event worded like the newest, so that counters, ports and generated names do
// not change it, and its times span them all.
func (events warningEvents) fold(match func(warningEvent) bool) (warningEvent, bool) {
	matching := slices.DeleteFunc(slices.Clone(events), func(e warningEvent) bool { return !match(e) })
	if len(matching) == 0 {
		return warningEvent{}, false
	}
	// Sort by the first occurrence, because each repeat changes the last.
	slices.SortFunc(matching, func(a, b warningEvent) int {
		return cmp.Or(a.first.Compare(b.first), cmp.Compare(a.name, b.name))
	})
	var folded warningEvent
	var last time.Time
	firstOfShape := map[string]warningEvent{}
	for _, e := range matching {
		shape := messageShape(e.message)
		if _, seen := firstOfShape[shape]; !seen {
			firstOfShape[shape] = e
		}
		folded, last = firstOfShape[shape], latestOf(last, e.last)
	}
	if len(firstOfShape) >= maxMessageShapes {
		folded = matching[0]
	}
	folded.first, folded.last = matching[0].first, last
	return folded, true
}

func withReason(reasons ...string) func(warningEvent) bool {
	return func(e warningEvent) bool { return slices.Contains(reasons, e.reason) }
}

// messageShape is a message without the words that hold a digit.
func messageShape(message string) string {
	words := slices.DeleteFunc(strings.Fields(message), func(word string) bool {
		return strings.ContainsAny(word, "0123456789")
	})
	return strings.Join(words, " ")
}

// specChangeTime is when the spec of obj last changed. Events and conditions from before then are
// about another rollout.
func specChangeTime(obj *unstructured.Unstructured, s Situation) time.Time {
	stamped := latestOf(obj.GetCreationTimestamp().Time, specChangedAt(obj))
	// The server's timestamp is preferred, because the response to the write arrived a little later.
	if s.Written.IsZero() || s.Before == nil || s.Written.Sub(stamped).Abs() < 2*timeResolution {
		return stamped
	}
	// A write that left the spec unchanged starts no new rollout.
	if s.Before.GetUID() == obj.GetUID() && s.Before.GetGeneration() == obj.GetGeneration() {
		return stamped
	}
	return s.Written
}

// eventFindings returns one finding for each of the latest reasons in the Warning events about obj.
func eventFindings(obj *unstructured.Unstructured, since time.Time, s Situation) []finding {
	events := warningsAbout(obj, since, s)
	firstSeen := map[string]time.Time{}
	for _, e := range events {
		if first, seen := firstSeen[e.reason]; !seen || e.first.Before(first) {
			firstSeen[e.reason] = e.first
		}
	}
	reasons := slices.SortedFunc(maps.Keys(firstSeen), func(a, b string) int {
		return cmp.Or(firstSeen[b].Compare(firstSeen[a]), cmp.Compare(a, b))
	})
	if len(reasons) > maxEventReasons+maxMessageShapes {
		slices.Reverse(reasons)
	}
	var found []finding
	for _, reason := range reasons[:min(len(reasons), maxEventReasons)] {
		e, _ := events.fold(withReason(reason))
		found = append(found, findingAt(object.RefOf(obj), transient, reason, e.message))
	}
	return found
}
