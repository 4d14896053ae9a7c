package health

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"berth.dev/berth/health/internal/custom"
	"berth.dev/berth/object"
)

// unreported is the verdict on an object whose status is sure to be expected.
func unreported(rule string) Verdict {
	return Verdict{
		State: Pending, Reason: "NoStatus", Rule: rule,
		Message: "no controller has reported; check that its operator is running. If this kind never reports, " +
			`annotate the object with "berth.dev/wait: disabled" or give the kind a rule with --health-rules`,
	}
}

// assessSilence asks the kind's definition whether a word on health is to come.
func assessSilence(obj *unstructured.Unstructured, v Verdict, r custom.Reading, reader *custom.Reader, s Situation) Verdict {
	promise, known := promisedStatus(obj, reader, s)
	wrote := r.Basis == custom.Opaque
	switch {
	case promise == custom.NoReport:
		return Verdict{State: Ready, Reason: "Applied", Message: "applied; its kind has no status", Rule: "definition"}
	case promise == custom.GatewayReport:
		return assessSilentRoute(obj, Verdict{State: Pending, Reason: "NoStatus", Message: "no gateway has reported", Rule: "definition"}, s)
	case promise == custom.DeclaredReport && r.Dated:
		// The controller is there, and may set conditions only on trouble.
		waiting := Verdict{State: Pending, Reason: "NoConditions", Message: "its controller has reported no condition or phase", Rule: "definition"}
		return outwait(obj, waiting, s, waiting.Message)
	case promise == custom.DeclaredReport, promise == custom.OpenReport && !wrote:
		return unreported("definition")
	case wrote && (known || r.Dated):
		return v
	case known:
		return Verdict{State: Ready, Reason: "Applied", Message: "applied; its kind declares no conditions or phase", Rule: "definition"}
	}
	const untold = "no controller has reported, and its CustomResourceDefinition cannot be read to tell whether one will"
	if s.NoStatusSubresource {
		return Verdict{State: Unverified, Reason: "NoStatus", Message: untold, Rule: v.Rule}
	}
	return outwait(obj, unreported(v.Rule), s, untold)
}

func promisedStatus(obj *unstructured.Unstructured, reader *custom.Reader, s Situation) (promise custom.Promise, known bool) {
	if s.Cluster == nil || s.Resource == "" {
		return custom.MaybeReport, false
	}
	kind := obj.GroupVersionKind()
	crd, known := s.Cluster.Get(object.Ref{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition", Name: s.Resource + "." + kind.Group})
	if !known || crd == nil { // An aggregated API has no definition.
		return custom.MaybeReport, false
	}
	return reader.PromiseOf(crd, kind.Version), true
}

// outwait keeps a pending verdict for the grace period since the object last
// changed, and after it gives up knowing, with message.
func outwait(obj *unstructured.Unstructured, v Verdict, s Situation, message string) Verdict {
	changed := latestOf(obj.GetCreationTimestamp().Time, specChangedAt(obj), s.Written)
	if deadline := changed.Add(s.Grace); s.Now.Before(deadline) {
		v.Recheck = deadline
		return v
	}
	v.State, v.Message = Unverified, message
	return v
}
