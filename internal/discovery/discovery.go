// Package discovery holds what an API server serves, as plain data.
package discovery

import (
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Resource is a kind at one version, with what is needed to address it.
type Resource struct {
	schema.GroupVersionKind

	Plural     string
	Namespaced bool
	// NoStatus says that the resource is known to have no status subresource.
	NoStatus bool
}

// The resources that every server has, and that are needed without discovery.
var (
	Secrets    = core("Secret", "secrets", true)
	ConfigMaps = core("ConfigMap", "configmaps", true)
	Pods       = core("Pod", "pods", true)
	Namespaces = core("Namespace", "namespaces", false)
)

func core(kind, plural string, namespaced bool) Resource {
	return Resource{GroupVersionKind: schema.GroupVersionKind{Version: "v1", Kind: kind}, Plural: plural, Namespaced: namespaced}
}

// APIVersion returns the value of an object's apiVersion field.
func (r Resource) APIVersion() string { return r.GroupVersion().String() }

// CRDName is the name of the CRD that defines the resource, if one does.
func (r Resource) CRDName() string { return r.Plural + "." + r.Group }

// APIs is the outcome of one discovery.
type APIs struct {
	exact       map[schema.GroupVersionKind]Resource
	preferred   map[schema.GroupKind]Resource
	unavailable map[string]bool
	listings    []Listing
}

// New takes resources in the server's order of preference, and the groups that did not answer.
func New(resources []Resource, unavailable ...string) *APIs {
	apis := &APIs{exact: map[schema.GroupVersionKind]Resource{}, preferred: map[schema.GroupKind]Resource{}, unavailable: map[string]bool{}}
	for _, resource := range slices.Backward(resources) {
		apis.exact[resource.GroupVersionKind], apis.preferred[resource.GroupKind()] = resource, resource
	}
	for _, group := range unavailable {
		apis.unavailable[group] = true
	}
	return apis
}

// Exact returns the resource that serves a kind at the given version.
func (a *APIs) Exact(kind schema.GroupVersionKind) (Resource, bool) {
	resource, ok := a.exact[kind]
	return resource, ok
}

// Serves reports whether every one of the kinds is served at its version.
func (a *APIs) Serves(kinds ...schema.GroupVersionKind) bool {
	return !slices.ContainsFunc(kinds, func(kind schema.GroupVersionKind) bool { return a.exact[kind].Plural == "" })
}

// Any returns a resource that serves the kind: at the given version if that is
// still served, else at the one the server prefers.
func (a *APIs) Any(kind schema.GroupKind, version string) (Resource, bool) {
	if resource, ok := a.exact[kind.WithVersion(version)]; ok {
		return resource, true
	}
	resource, ok := a.preferred[kind]
	return resource, ok
}

// Unavailable reports whether the server failed to discover a group. A kind that
// is missing from such a group may well exist.
func (a *APIs) Unavailable(group string) bool { return a.unavailable[group] }

// Kinds returns every kind and version that is served.
func (a *APIs) Kinds() []schema.GroupVersionKind { return slices.Collect(maps.Keys(a.exact)) }

// NotServed explains why a kind is missing.
func (a *APIs) NotServed(kind schema.GroupVersionKind) error {
	if a.Unavailable(kind.Group) {
		return fmt.Errorf("the API group %s does not answer, so the cluster cannot serve %s; see \"kubectl get apiservices\"", kind.Group, kind.Kind)
	}
	return fmt.Errorf("the cluster does not serve %s in %s", kind.Kind, kind.GroupVersion())
}
