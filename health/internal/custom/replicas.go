package custom

import (
	"fmt"
	"strings"
)

func countSignal(have, want int64, what string) signal {
	g := signal{tone: good, reason: "ReplicasReady", message: fmt.Sprintf("%d of %d replicas %s", have, want, what), source: "replicas"}
	if have < want {
		g.tone, g.reason = busy, "ReplicasNot"+camel(what)
	}
	return g
}

// replicaSignals compares the counts in the status with the one that is wanted.
func (s subject) replicaSignals(vouched bool) []signal {
	if s.runsOnce {
		return nil
	}
	signals := ratioSignals(s.status, "")
	want, known := s.wantedReplicas()
	if !known || blank(map[string]any(s.status)) {
		return signals
	}
	counted := false
	for _, counter := range []struct {
		what  string
		names []string
	}{
		{"ready", []string{"readyReplicas", "readyInstances", "numberReady", "readyNodes", "readyMembers", "ready"}},
		{"available", []string{"availableReplicas", "numberAvailable", "availableNodes", "available"}},
		{"updated", []string{"updatedReplicas", "upToDateReplicas", "updatedNumberScheduled", "upToDateNodes"}},
		{"updated and ready", []string{"updatedReadyReplicas", "updatedAvailableReplicas"}},
	} {
		if have, ok := s.status.count(counter.names...); ok {
			goal := want
			if partition, ok := s.status.count("expectedUpdatedReplicas"); ok && strings.HasPrefix(counter.what, "updated") {
				goal = partition
			}
			signals = append(signals, countSignal(have, goal, counter.what))
			counted = counted || counter.what != "updated"
		}
	}
	// A count of zero is usually left out.
	total, totalled := s.status.count("replicas")
	_, keepsCounts := s.status.count("updatedReplicas", "desiredReplicas", "desiredNumberScheduled", "expectedNodes")
	if !counted && !vouched && keepsCounts {
		signals = append(signals, countSignal(0, want, "ready"))
	}
	if updated, ok := s.status.count("updatedReplicas"); ok && totalled && total > updated && updated >= want && !vouched {
		message := fmt.Sprintf("%d old replicas are still there", total-updated)
		signals = append(signals, signal{tone: busy, reason: "OldReplicas", message: message, source: "replicas"})
	}
	if totalled && total < want && !vouched {
		signals = append(signals, countSignal(total, want, "created"))
	}
	return signals
}

// wantedReplicas prefers what the controller says it aims at, which an
// autoscaler may have moved away from the spec.
func (s subject) wantedReplicas() (int64, bool) {
	if n, ok := s.status.count("desiredReplicas", "desiredNumberScheduled", "expectedNodes", "desired"); ok {
		return n, true
	}
	if n, ok := s.object.child("spec").count("replicas", "instances"); ok {
		return n, true
	}
	n, _ := s.status.count("replicas", "instances", "size")
	return n, n > 0
}

// partCount compares the counts of one component.
func partCount(part fields, path string) []signal {
	want, wanted := part.count("desiredReplicas", "desired", "replicas", "size")
	have, counted := part.count("readyReplicas", "availableReplicas", "ready")
	if !wanted || !counted || want == 0 {
		return nil
	}
	g := countSignal(have, want, "ready")
	g.message = strings.TrimSuffix(path, ".") + ": " + g.message
	return []signal{g}
}

// ratioSignals reads counts that are written for a column, such as "2/3".
func ratioSignals(status fields, path string) []signal {
	var signals []signal
	for _, name := range status.names() {
		left, right, _ := strings.Cut(status.text(name), "/")
		have, isCount := number(left)
		want, isTotal := number(right)
		if key := strings.ToLower(name); isCount && isTotal && (strings.Contains(key, "ready") || strings.Contains(key, "replicas")) {
			g := countSignal(have, want, "ready")
			g.message = path + name + " is " + status.text(name)
			signals = append(signals, g)
		}
	}
	return signals
}
