package health

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"berth.dev/berth/health/internal/custom"
)

// judgeCustom turns what a custom resource says about itself into a verdict.
func judgeCustom(obj *unstructured.Unstructured, r custom.Reading) Verdict {
	v := Verdict{State: State(r.State), Reason: r.Reason, Message: r.Message, Rule: r.Rule}
	switch r.Basis {
	case custom.Unobserved:
		v.Message = controllerBehind(obj, r.Message)
	case custom.Inconclusive:
		v.Message += "; give the kind a rule with --health-rules"
	default:
	}
	return v
}

func assessCustom(obj *unstructured.Unstructured, reader *custom.Reader, s Situation) Verdict {
	r := reader.Read(obj)
	v := judgeCustom(obj, r)
	switch r.Basis {
	case custom.Declared, custom.Unobserved:
		return v
	case custom.StatusExpected:
		v.Message += "; check that its operator is running"
		return v
	case custom.NoGatewayStatus:
		return assessUnreportedRoute(obj, v, s)
	case custom.NoStatus, custom.NoHealthFields:
		return assessWithoutStatus(obj, v, r, reader, s)
	case custom.Inconclusive:
		return pendingDuringGrace(obj, v, s)
	case custom.Reported:
	}
	if !r.GenerationObserved && statusPredatesWrite(obj, s) {
		v = awaitReaction(v, s)
	}
	if assess := operatorChecks[obj.GroupVersionKind().GroupKind()]; assess != nil && v.State.Passes() {
		return assess(obj, v, s)
	}
	return v
}
