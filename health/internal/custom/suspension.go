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
