package custom

import (
	"cmp"
	"fmt"
	"slices"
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
func (s resource) replicaSignals(summaryGood bool) []signal {
	if s.runsOnce || s.isAutoscaler() { // An autoscaler's counts are of something else.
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
		{"updated", []string{"updatedReplicas", "upToDateReplicas", "updatedNumberScheduled", "upToDateNodes", "upToDate"}},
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
	if !counted && !summaryGood && keepsCounts {
		signals = append(signals, countSignal(0, want, "ready"))
	}
	if updated, ok := s.status.count("updatedReplicas"); ok && totalled && total > updated && updated >= want && !summaryGood {
		message := fmt.Sprintf("%d old replicas are still there", total-updated)
		signals = append(signals, signal{tone: busy, reason: "OldReplicas", message: message, source: "replicas"})
	}
	if totalled && total < want && !summaryGood {
		signals = append(signals, countSignal(total, want, "created"))
	}
	return signals
}

func (s resource) isAutoscaler() bool {
	return s.object.child("spec")["scaleTargetRef"] != nil || strings.HasSuffix(s.kind, "Autoscaler")
}

// wantedReplicas prefers what the controller says it aims at, which an
// autoscaler may have moved away from the spec.
func (s resource) wantedReplicas() (int64, bool) {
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
	updated, rolls := part.count("updatedReplicas")
	if !wanted || (!counted && !rolls) || want == 0 {
		return nil
	}
	g := countSignal(have, want, "ready")
	if rolls && g.tone == good && updated < want {
		g = countSignal(updated, want, "updated")
	}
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

// namedCounts finds shortfalls in counts of anything, by their names.
func (s resource) namedCounts(status fields, path string) []signal {
	if s.runsOnce {
		return nil
	}
	counts := map[string]int64{}
	for name := range status {
		if n, ok := status.count(name); ok {
			counts[fold(name)] = max(n, counts[fold(name)])
		}
	}
	var signals []signal
	for _, name := range status.names() {
		have, counted := status.count(name)
		if want := s.words.wantedCount(name, counts); counted && have < want && want > 0 {
			message := fmt.Sprintf("%s%s is %d of %d", path, name, have, want)
			signals = append(signals, signal{tone: busy, reason: "ReplicasNotReady", message: message, source: "replicas"})
		}
	}
	return signals
}

// wantedCount returns what a count such as readyWorkers is to reach: that of
// desiredWorkers, totalWorkers or workers. It is 0 for any other count.
func (v *vocabulary) wantedCount(name string, counts map[string]int64) int64 {
	words := split(name)
	i := slices.IndexFunc(words, func(word string) bool { return v.Up[word] || v.Reached[word] })
	if i < 0 {
		return 0
	}
	stem := strings.Join(words[:i], "") + strings.Join(words[i+1:], "")
	if stem == "replicas" { // These are weighed against the spec.
		return 0
	}
	want := cmp.Or(counts["desired"+fold(name)], counts["desired"+stem], counts["expected"+stem])
	if words[i] == "available" { // A pool has fewer available than it has in all.
		return want
	}
	return cmp.Or(want, counts["total"+stem], counts[stem+"total"], counts["matched"+stem], counts[stem])
}
