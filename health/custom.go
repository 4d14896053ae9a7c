package health

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"berth.dev/berth/health/internal/custom"
)

// judgeCustom turns what a custom resource says about itself into a verdict.
func judgeCustom(obj *unstructured.Unstructured, r custom.Reading) Verdict {
	v := Verdict{State: State(r.State), Reason: r.Reason, Message: r.Message, Rule: r.Rule}
	if r.Basis == custom.Unobserved {
		v.Message = controllerBehind(obj, r.Message)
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
		return unverifiedAfterGrace(obj, v, s, v.Message+"; give the kind a rule with --health-rules")
	case custom.Reported:
	}
	if !r.GenerationObserved && statusPredatesWrite(obj, s) {
		return awaitReaction(v, s)
	}
	return v
}
