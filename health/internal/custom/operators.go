package custom

import (
	"strings"
	"time"
)

// byOperator holds the checks that rules.yaml cannot express.
func (s resource) byOperator() (Reading, bool) {
	var g signal
	switch {
	case s.rule.Status == noRule:
	case s.group == "argoproj.io" && s.kind == "Rollout":
		g = s.rolloutPause()
	case s.group == "argoproj.io" && s.kind == "Application":
		g = s.applicationSync()
	}
	reading := g.reading(Pending)
	reading.Rule = s.rule.label()
	return reading, g.message != ""
}

// rolloutPause finds a pause of an Argo Rollout that ends by itself, or that nobody asked for.
func (s resource) rolloutPause() signal {
	strategy, pauses := s.object.child("spec").child("strategy"), objects(s.status["pauseConditions"])
	if s.status["controllerPause"] == true && len(pauses) == 0 && s.status["abort"] != true {
		return signal{reason: "Resuming", message: "it has been promoted and has not resumed yet"}
	}
	for _, pause := range pauses {
		switch reason := pause.text("reason"); reason {
		case "CanaryPauseStep":
			steps := objects(strategy.child("canary")["steps"])
			i, _ := s.status.count("currentStepIndex")
			if i >= 0 && i < int64(len(steps)) && steps[i].child("pause")["duration"] != nil {
				return signal{reason: reason, message: "at a canary pause with the duration " + steps[i].child("pause").text("duration")}
			}
		case "BlueGreenPause":
			if strategy.child("blueGreen")["autoPromotionEnabled"] != false {
				return signal{reason: reason, message: "waiting for its automatic promotion"}
			}
		case "InconclusiveAnalysisRun", "InconclusiveExperiment":
			return signal{reason: reason, message: "its analysis is inconclusive; promote or abort it"}
		}
	}
	return signal{}
}

// applicationSync finds an Argo CD Application whose status is about other sources or another
// destination than its spec. An Application has no observedGeneration.
func (s resource) applicationSync() signal {
	spec, sync := s.object.child("spec"), s.status.child("sync")
	compared := sync.child("comparedTo")
	differs := func(what string) signal {
		return signal{reason: "SpecNotObserved", message: "Argo CD has not compared its present " + what + " yet"}
	}
	sources := "source"
	if !blank(spec["sources"]) {
		sources = "sources"
	}
	if compared != nil && spec["sourceHydrator"] == nil && !equivalent(spec[sources], compared[sources]) {
		return differs(sources)
	}
	// Some versions add the server that a destination's name stands for.
	for name, value := range spec.child("destination") {
		if compared != nil && !blank(value) && !equivalent(value, compared.child("destination")[name]) {
			return differs("destination")
		}
	}
	// A failed PostSync hook leaves the Application synced and healthy.
	operation := s.status.child("operationState")
	if phase, result := operation.text("phase"), operation.child("syncResult"); (phase == "Failed" || phase == "Error") && result != nil &&
		equivalent(result["revision"], sync["revision"]) && equivalent(result["revisions"], sync["revisions"]) {
		return s.phraseSignal(operation, "operationState.phase", phase)
	}
	return signal{}
}

// syncedGeneration reads the generation from External Secrets' syncedResourceVersion, which is
// GENERATION-HASH. It is 0 for an object that is synced only once, and while a sync fails.
func (s resource) syncedGeneration() int64 {
	if s.group != "external-secrets.io" || s.rule.Status == noRule || !s.summaryTrue {
		return 0
	}
	spec := s.object.child("spec")
	interval, err := time.ParseDuration(spec.text("refreshInterval"))
	policy := spec.text("refreshPolicy")
	if s.kind == "ExternalSecret" && (policy == "CreatedOnce" || policy != "OnChange" && err == nil && interval <= 0) {
		return 0
	}
	prefix, _, _ := strings.Cut(s.status.text("syncedResourceVersion"), "-")
	generation, _ := number(prefix)
	return generation
}
