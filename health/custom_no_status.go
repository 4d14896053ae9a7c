package health

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"berth.dev/berth/health/internal/custom"
	"berth.dev/berth/object"
)

// unreported is the verdict on an object that should have a status and has none.
func unreported(rule string) Verdict {
	return Verdict{
		State: Pending, Reason: "NoStatus", Rule: rule,
		Message: "no controller has reported; check that its operator is running. If this kind never reports, " +
			`annotate the object with "berth.dev/wait: disabled" or give the kind a rule with --health-rules`,
	}
}

// assessWithoutStatus uses the CRD's schema to decide whether a status about health is to be
// expected.
func assessWithoutStatus(obj *unstructured.Unstructured, v Verdict, r custom.Reading, reader *custom.Reader, s Situation) Verdict {
	declared, known := statusSchemaOf(obj, reader, s)
	wrote := r.Basis == custom.NoHealthFields
	switch {
	case declared == custom.NoStatusField:
		return Verdict{State: Ready, Reason: "Applied", Message: "applied; its kind has no status", Rule: "definition"}
	case declared == custom.GatewayStatus:
		return assessUnreportedRoute(obj, Verdict{State: Unverified, Reason: "NoStatus", Message: "no gateway has reported", Rule: "definition"}, s)
	case declared == custom.HealthStatus && r.GenerationObserved:
		// The controller is there, and may set conditions only on trouble.
		return pendingDuringGrace(obj, Verdict{State: Unverified, Reason: "NoConditions", Message: "its controller has reported no condition or phase", Rule: "definition"}, s)
	case declared == custom.HealthStatus, declared == custom.OpenStatus && !wrote:
		return unreported("definition")
	case wrote && (known || r.GenerationObserved):
		return v
	case known:
		return Verdict{State: Ready, Reason: "Applied", Message: "applied; its kind declares no conditions or phase", Rule: "definition"}
	}
	v = Verdict{
		State: Unverified, Reason: "NoStatus", Rule: v.Rule,
		Message: "no controller has reported, and its CustomResourceDefinition cannot be read to tell whether one will",
	}
	if waiting := pendingDuringGrace(obj, v, s); waiting.State == Pending && !s.NoStatusSubresource {
		return recheckBy(unreported(v.Rule), waiting.Recheck)
	}
	return v
}

func statusSchemaOf(obj *unstructured.Unstructured, reader *custom.Reader, s Situation) (declared custom.StatusSchema, known bool) {
	if s.Resource == "" {
		return custom.OtherStatus, false
	}
	kind := obj.GroupVersionKind()
	crd, known := s.Cluster.Get(object.Ref{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition", Name: s.Resource + "." + kind.Group})
	if !known || crd == nil { // An aggregated API has no CRD.
		return custom.OtherStatus, false
	}
	return reader.StatusSchemaOf(crd, kind.Version), true
}
