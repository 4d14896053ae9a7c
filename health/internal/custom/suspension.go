package custom

import (
	"slices"
	"strings"
)

// declared finds a switch in the spec or annotations that decides the state, such as a pause.
func (s resource) declared() (Reading, bool) {
	if reading, ok := s.firstMatch(s.rule.Spec); ok {
		return reading, true
	}
	pausedBy := func(what string) (Reading, bool) {
		return signal{reason: "Suspended", message: what + " is set, so changes are not acted on", source: "suspension"}.reading(Paused), true
	}
	spec := s.object.child("spec")
	for _, name := range []string{"suspend", "suspended", "paused", "pause"} {
		if spec.text(name) == "true" {
			return pausedBy("spec." + name)
		}
	}
	for _, path := range []string{"updateStrategy.paused", "updateStrategy.rollingUpdate.paused", "strategy.paused", "runPolicy.suspend"} {
		if slices.Contains(spec.at(path), any(true)) {
			return pausedBy("spec." + path)
		}
	}
	annotations := s.object.child("metadata").child("annotations")
	for _, key := range annotations.names() {
		_, name, _ := strings.Cut(key, "/")
		if (name == "paused" || name == "pause-reconciliation" || name == "reconcile-paused") && annotations.text(key) == "true" {
			return pausedBy("the annotation " + key)
		}
	}
	return Reading{}, false
}

// pauseRequested reports whether anything in the spec, the annotations or the labels may have asked
// for the pause that the status shows. It is lenient, because operators name that switch freely.
func (s resource) pauseRequested() bool {
	metadata := s.object.child("metadata")
	return s.asksToPause(s.object.child("spec"), 0) || s.asksToPause(metadata.child("annotations"), 0) || s.asksToPause(metadata.child("labels"), 0)
}

func (s resource) asksToPause(holder fields, depth int) bool {
	for name, value := range holder {
		words, text := split(name[strings.LastIndex(name, "/")+1:]), fold(scalar(value))
		off := scalar(value) == "0" || text == "false" || text == "off" || text == "disabled"
		switch {
		case s.words.Pause.hasAny(words) && !blank(value) && !off && !s.words.Setting[last(words)],
			s.words.Switch[last(words)] && off && (depth == 0 || text != "false"),
			s.words.Paused[text], s.words.Pause[text]:
			return true
		case depth < maxDepth && slices.ContainsFunc(objects(value), func(inner fields) bool { return s.asksToPause(inner, depth+1) }):
			return true
		}
	}
	return false
}
