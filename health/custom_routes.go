package health

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"berth.dev/berth/object"
)

const gatewayAPIGroup = "gateway.networking.k8s.io"

// assessUnreportedRoute waits for a route's status only if a gateway controller may be installed.
func assessUnreportedRoute(obj *unstructured.Unstructured, v Verdict, s Situation) Verdict {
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
	return unverifiedAfterGrace(obj, v, s, v.Message)
}

// parentsLackClass reports whether every parent of a route is a Gateway of a
// class that is not installed.
func parentsLackClass(route *unstructured.Unstructured, classes []string, cluster Cluster) bool {
	parents, _ := valueAt[[]any](route, "spec", "parentRefs")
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
