package health

import (
	"cmp"
	"net/url"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"berth.dev/berth/object"
)

const reasonNoAddress = "NoAddress"

func judgeAddress(obj *unstructured.Unstructured, without Verdict) Verdict {
	addresses := decodeAt[corev1.LoadBalancerStatus](obj, "status", "loadBalancer").Ingress
	if len(addresses) == 0 {
		return without
	}
	return verdictf(Ready, "", "%s", joinParts("address assigned", cmp.Or(addresses[0].Hostname, addresses[0].IP)))
}

func judgeService(obj *unstructured.Unstructured) Verdict {
	if stringOf(obj, "spec", "type") != string(corev1.ServiceTypeLoadBalancer) {
		return Verdict{State: Ready}
	}
	return judgeAddress(obj, verdictf(Pending, reasonNoAddress, "no address assigned by a load balancer"))
}

// judgeIngress cannot insist on an address, since many controllers write none.
func judgeIngress(obj *unstructured.Unstructured) Verdict {
	return judgeAddress(obj, verdictf(Unverified, reasonNoAddress, "no address assigned; some ingress controllers never report one"))
}

func assessIngress(obj *unstructured.Unstructured, v Verdict, s Situation) Verdict {
	if v.State != Unverified {
		return v
	}
	name := cmp.Or(stringOf(obj, "spec", "ingressClassName"), annotationOf(obj, "kubernetes.io/ingress.class"))
	classes, known := s.Cluster.List(schema.GroupKind{Group: "networking.k8s.io", Kind: "IngressClass"}, "")
	served := slices.ContainsFunc(classes, func(class *unstructured.Unstructured) bool {
		return class.GetName() == name || name == "" && annotationOf(class, "ingressclass.kubernetes.io/is-default-class") == "true"
	})
	switch {
	case known && !served && name == "":
		return verdictf(Unverified, "NoIngressClass", "no IngressClass serves it: it names none and none is the default (%s)", listNames(classes))
	case known && !served:
		return verdictf(Unverified, "NoIngressClass", "no IngressClass serves it: %q does not exist (%s)", name, listNames(classes))
	}
	// Controllers also act on annotations, so any write counts as a change.
	if end := latestOf(specChangeTime(obj, s), s.Written).Add(s.Grace); !s.Expired && s.Now.Before(end) {
		return recheckBy(verdictf(Pending, reasonNoAddress, "no address assigned"), end)
	}
	return v
}

func judgeAPIService(obj *unstructured.Unstructured) Verdict {
	return awaitCondition(obj, "Available", "not available yet")
}

func assessAPIService(obj *unstructured.Unstructured, v Verdict, s Situation) Verdict {
	// The aggregator writes nothing if the new Service is as available as the old.
	if v.State == Ready && s.Before != nil && !unchangedAt(obj, s.Before, "spec", "service") && unchangedAt(obj, s.Before, "status") {
		if found := serviceFindings(obj, s); len(found) > 0 {
			return withFindings(verdictf(Pending, "NotAvailable", "its status is about the Service from before"), found, s)
		}
	}
	if quiet, ok := inQuietPeriod(v, s); ok || v.State != Pending {
		return quiet
	}
	reason := v.Reason
	v = withFindings(v, serviceFindings(obj, s), s)
	v.Reason = reason // the aggregator's reason says which step fails
	return v
}

func serviceFindings(apiService *unstructured.Unstructured, s Situation) []finding {
	var found []finding
	for _, service := range object.References(apiService) {
		found = append(found, backendFindings(service.Ref, specChangeTime(apiService, s), s)...)
	}
	return found
}

// webhookFindings finds the Service of the webhook that an API error names, and says why it cannot
// be called.
func webhookFindings(message string, s Situation) []finding {
	_, call, _ := strings.Cut(message, "failed calling webhook")
	_, address, _ := strings.Cut(call, `Post "`)
	address, _, _ = strings.Cut(address, `"`)
	target, err := url.Parse(address)
	if err != nil {
		return nil
	}
	host := strings.Split(target.Hostname(), ".")
	if len(host) != 3 || host[2] != "svc" {
		return nil
	}
	return capSeverity(transient, backendFindings(object.Ref{Kind: "Service", Namespace: host[1], Name: host[0]}, time.Time{}, s))
}

// backendFindings explains a Service that has nothing to send requests to.
func backendFindings(ref object.Ref, since time.Time, s Situation) []finding {
	service, known := s.Cluster.Get(ref)
	if service == nil {
		if f, missing := missingReference(ref, since, s); known && missing {
			return []finding{f}
		}
		return nil
	}
	if stringOf(service, "spec", "type") == string(corev1.ServiceTypeExternalName) {
		return nil
	}
	all, known := s.Cluster.List(schema.GroupKind{Group: discoveryv1.GroupName, Kind: "EndpointSlice"}, ref.Namespace)
	if !known {
		return nil
	}
	var pods []string
	for _, slice := range all {
		if labelOf(slice, discoveryv1.LabelServiceName) != ref.Name {
			continue
		}
		for _, endpoint := range decodeAt[discoveryv1.EndpointSlice](slice).Endpoints {
			if ready := endpoint.Conditions.Ready; ready == nil || *ready {
				return nil
			}
			if endpoint.TargetRef != nil && endpoint.TargetRef.Kind == "Pod" {
				pods = append(pods, endpoint.TargetRef.Name)
			}
		}
	}
	found := []finding{findingAt(ref, transient, "MissingEndpoints", "has no ready endpoints")}
	if len(pods) == 0 {
		found[0].Message = "has no endpoints: no running pod matches its selector"
	}
	slices.Sort(pods)
	for _, name := range slices.Compact(pods) {
		if pod, _ := s.Cluster.Get(object.Ref{Kind: "Pod", Namespace: ref.Namespace, Name: name}); pod != nil {
			found = append(found, capSeverity(transient, podFindings(pod, s))...)
		}
	}
	return found
}
