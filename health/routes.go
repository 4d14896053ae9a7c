package health

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"berth.dev/berth/object"
)

// routeBackend is a port of a Service that an Ingress or a Gateway API route sends traffic to.
type routeBackend struct {
	service    object.Ref
	portName   string
	portNumber int64
}

func routeBackends(obj *unstructured.Unstructured) []routeBackend {
	switch ref := object.RefOf(obj); {
	case ref.Group == "networking.k8s.io" && ref.Kind == "Ingress":
		return ingressBackends(obj)
	case ref.Group == gatewayAPIGroup && strings.HasSuffix(ref.Kind, "Route"):
		return gatewayBackends(obj)
	}
	return nil
}

func ingressBackends(ingress *unstructured.Unstructured) []routeBackend {
	var backends []routeBackend
	add := func(holder *unstructured.Unstructured, path ...string) {
		content, _ := valueAt[map[string]any](holder, path...)
		service := &unstructured.Unstructured{Object: content}
		b := routeBackend{service: object.Ref{Kind: "Service", Namespace: ingress.GetNamespace(), Name: stringOf(service, "name")}, portName: stringOf(service, "port", "name")}
		b.portNumber, _ = valueAt[int64](service, "port", "number")
		// To the AWS Load Balancer Controller, this port name means that an annotation holds the action.
		if b.service.Name != "" && b.portName != "use-annotation" && !slices.Contains(backends, b) {
			backends = append(backends, b)
		}
	}
	add(ingress, "spec", "defaultBackend", "service")
	for _, rule := range objectsAt(ingress, "spec", "rules") {
		for _, path := range objectsAt(rule, "http", "paths") {
			add(path, "backend", "service")
		}
	}
	return backends
}

func gatewayBackends(route *unstructured.Unstructured) []routeBackend {
	var backends []routeBackend
	for _, rule := range objectsAt(route, "spec", "rules") {
		for _, ref := range objectsAt(rule, "backendRefs") {
			b := routeBackend{service: object.Ref{
				Group: stringOf(ref, "group"), Kind: cmp.Or(stringOf(ref, "kind"), "Service"),
				Namespace: cmp.Or(stringOf(ref, "namespace"), route.GetNamespace()), Name: stringOf(ref, "name"),
			}}
			b.portNumber, _ = valueAt[int64](ref, "port")
			weight, weighted := valueAt[int64](ref, "weight")
			if b.service.GroupKind() == serviceKind && b.portNumber != 0 && (!weighted || weight > 0) && !slices.Contains(backends, b) {
				backends = append(backends, b)
			}
		}
	}
	return backends
}

// missingPort returns "" if the Service has the port. A Service that is nil or has no selector
// is not checked: controllers reach those in ways of their own.
func (b routeBackend) missingPort(service *unstructured.Unstructured) string {
	if service == nil || len(selectorOf(service)) == 0 {
		return ""
	}
	var ports []string
	for _, port := range objectsAt(service, "spec", "ports") {
		name := stringOf(port, "name")
		number, _ := valueAt[int64](port, "port")
		if b.portName != "" && name == b.portName || b.portName == "" && number == b.portNumber {
			return ""
		}
		ports = append(ports, strings.TrimSpace(fmt.Sprint(name, " ", number)))
	}
	wanted := strconv.FormatInt(b.portNumber, 10)
	if b.portName != "" {
		wanted = strconv.Quote(b.portName)
	}
	return fmt.Sprintf("has no port %s (%s)", wanted, thereAre(ports))
}

// assessRoutePorts holds a route to a port that its Service lacks. Most ingress controllers
// report an address for it all the same.
func assessRoutePorts(obj *unstructured.Unstructured, v Verdict, s Situation) Verdict {
	var found []finding
	for _, backend := range routeBackends(obj) {
		// The instance's own Service will not get the port later.
		service, level := s.index().services[backend.service], fatal
		if service == nil && s.unconfirmed() {
			service, _ = s.Cluster.Get(backend.service)
			level = persistent
		}
		if problem := backend.missingPort(service); problem != "" {
			f := findingAt(backend.service, level, "ServicePortNotFound", problem)
			f.since = specChangeTime(obj, s)
			found = append(found, f)
		}
	}
	if len(found) == 0 {
		return v
	}
	return withFindings(Verdict{State: Pending, Message: "it routes to a port that does not exist", Rule: v.Rule}, found, s)
}
