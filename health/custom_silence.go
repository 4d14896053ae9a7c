package health

import (
	"bytes"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"berth.dev/berth/health/internal/custom"
	"berth.dev/berth/object"
)

// unreported is the verdict on an object whose status is sure to be expected.
func unreported(v Verdict) Verdict {
	return Verdict{
		State: Pending, Reason: "NoStatus", Rule: v.Rule,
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
		return unreported(Verdict{Rule: "definition"})
	case wrote && (known || r.Dated):
		return v
	case known:
		return Verdict{State: Ready, Reason: "Applied", Message: "applied; its kind declares no conditions or phase", Rule: "definition"}
	}
	const untold = "no controller has reported, and its CustomResourceDefinition cannot be read to tell whether one will"
	if s.NoStatusSubresource {
		return Verdict{State: Unverified, Reason: "NoStatus", Message: untold, Rule: v.Rule}
	}
	return outwait(obj, unreported(v), s, untold)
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

// assessSilentRoute waits for a gateway's word only if there may be a gateway.
func assessSilentRoute(obj *unstructured.Unstructured, v Verdict, s Situation) Verdict {
	if s.Cluster != nil {
		classes, known := s.Cluster.Names(schema.GroupKind{Group: gatewayAPIGroup, Kind: "GatewayClass"}, "")
		if known && (len(classes) == 0 || parentsLackClass(obj, classes, s.Cluster)) {
			return Verdict{State: Unverified, Reason: "NoController", Message: "no gateway controller is installed for it", Rule: v.Rule}
		}
	}
	if s.Expired {
		v.State = Unverified
		return v
	}
	return outwait(obj, v, s, v.Message)
}

const gatewayAPIGroup = "gateway.networking.k8s.io"

// parentsLackClass reports whether every parent of a route is a Gateway of a
// class that is not installed.
func parentsLackClass(route *unstructured.Unstructured, classes []string, cluster Cluster) bool {
	parents, _ := leafOf[[]any](route, "spec", "parentRefs")
	mayBeServed := func(parent any) bool {
		fields, _ := parent.(map[string]any)
		ref := object.Ref{Group: gatewayAPIGroup, Kind: "Gateway", Namespace: route.GetNamespace()}
		for name, into := range map[string]*string{"group": &ref.Group, "kind": &ref.Kind, "namespace": &ref.Namespace, "name": &ref.Name} {
			if text, ok := fields[name].(string); ok {
				*into = text
			}
		}
		if ref.Group != gatewayAPIGroup || ref.Kind != "Gateway" {
			return true
		}
		gateway, _ := cluster.Get(ref)
		if gateway == nil {
			return true
		}
		return slices.Contains(classes, stringOf(gateway, "spec", "gatewayClassName"))
	}
	return len(parents) > 0 && !slices.ContainsFunc(parents, mayBeServed)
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

// specChangedAt returns when an owner of the spec last wrote, or zero. Writers
// of metadata alone are left out: some renew an annotation all the time.
func specChangedAt(obj *unstructured.Unstructured) time.Time {
	var latest time.Time
	for _, entry := range obj.GetManagedFields() {
		if ownsTopField(entry, "spec") && entry.Time != nil && entry.Time.After(latest) {
			latest = entry.Time.Time
		}
	}
	return latest
}

func ownsTopField(entry metav1.ManagedFieldsEntry, name string) bool {
	if entry.Subresource == "status" {
		return name == "status"
	}
	return entry.FieldsV1 != nil && bytes.Contains(entry.FieldsV1.GetRawBytes(), []byte(`"f:`+name+`"`))
}
