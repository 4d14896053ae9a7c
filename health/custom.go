package health

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"

	"berth.dev/berth/health/internal/custom"
)

// judgeCustom turns what a custom resource says about itself into a verdict.
func judgeCustom(obj *unstructured.Unstructured, r custom.Reading) Verdict {
	v := Verdict{State: State(r.State), Reason: r.Reason, Message: r.Message, Rule: r.Rule}
	switch {
	case r.Basis == custom.Behind:
		v.Message = controllerBehind(obj, r.Message)
	case r.Basis == custom.Opaque && r.Dated:
		// kstatus calls any status that it cannot read current, so it is
		// believed only when the controller has seen this generation.
		if result, err := kstatus.Compute(obj); err == nil && result.Status == kstatus.CurrentStatus {
			v.State, v.Reason, v.Message = Ready, "Observed", "the current generation is observed"
		}
	}
	return v
}

func assessCustom(obj *unstructured.Unstructured, reader *custom.Reader, s Situation) Verdict {
	r := reader.Read(obj)
	v := judgeCustom(obj, r)
	switch r.Basis {
	case custom.Declared, custom.Behind:
		return v
	case custom.Awaited:
		v.Message += "; check that its operator is running"
		return v
	case custom.Unrouted:
		return assessSilentRoute(obj, v, s)
	case custom.Silent, custom.Opaque:
		return assessSilence(obj, v, r, reader, s)
	case custom.Unclear:
		return outwait(obj, v, s, v.Message+"; give the kind a rule with --health-rules")
	case custom.Reported:
	}
	if !r.Dated && statusPredatesWrite(obj, s) {
		return awaitReaction(v, s)
	}
	return v
}
