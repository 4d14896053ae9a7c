package health

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"berth.dev/berth/object"
)

const gatewayAPIGroup = "gateway.networking.k8s.io"

// assessUnreportedRoute waits for a route's status as long as a gateway controller may write one.
func assessUnreportedRoute(route *unstructured.Unstructured, v Verdict, s Situation) Verdict {
	classes, known := s.Cluster.Names(schema.GroupKind{Group: gatewayAPIGroup, Kind: "GatewayClass"}, "")
	if known {
		parents := objectsAt(route, "spec", "parentRefs")
		served, unserved := countGateways(parents, route.GetNamespace(), classes, s.Cluster)
		switch {
		case len(classes) == 0, unserved > 0 && unserved == len(parents):
			return Verdict{State: Unverified, Reason: "NoController", Message: "no gateway controller is installed for it", Rule: v.Rule}
		case served > 0: // The Gateway API requires that controller to report.
			v.State = Pending
			return v
		}
	}
	if s.Expired {
		return v
	}
	return pendingDuringGrace(route, v, s)
}

// countGateways counts the parents that are Gateways of an installed class, and of another class.
func countGateways(parents []*unstructured.Unstructured, namespace string, classes []string, cluster Cluster) (served, unserved int) {
	for _, parent := range parents {
		ref := object.Ref{
			Group: cmp.Or(stringOf(parent, "group"), gatewayAPIGroup), Kind: cmp.Or(stringOf(parent, "kind"), "Gateway"),
			Namespace: cmp.Or(stringOf(parent, "namespace"), namespace), Name: stringOf(parent, "name"),
		}
		if len(classes) == 0 || ref.Group != gatewayAPIGroup || ref.Kind != "Gateway" {
			continue
		}
		switch gateway, _ := cluster.Get(ref); {
		case gateway == nil:
		case slices.Contains(classes, stringOf(gateway, "spec", "gatewayClassName")):
			served++
		default:
			unserved++
		}
	}
	return served, unserved
}
