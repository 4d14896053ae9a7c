package chart

import (
	"context"
	"fmt"
	"slices"

	"helm.sh/helm/v4/pkg/chart/common"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"berth.dev/berth/object"
)

// Cluster is what a chart can learn of the cluster. It must be safe for
// concurrent use.
type Cluster interface {
	Capabilities(ctx context.Context) (Capabilities, error)
	// Lookup returns the object, or without a name the list with its "items".
	// It returns nil if there is no such object or the kind is not served.
	Lookup(ctx context.Context, query Query) (map[string]any, error)
}

// Capabilities are a cluster's version and APIs.
type Capabilities struct {
	// KubeVersion is the server's gitVersion, such as "v1.34.2-gke.100".
	KubeVersion string
	// APIVersions holds each served "apps/v1", and each "apps/v1/Deployment".
	APIVersions []string
}

// Query holds the arguments of a template's lookup. An empty Namespace means all
// of them, and it is to be ignored for a cluster-scoped kind.
type Query struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Namespace  string `json:"namespace,omitempty"`
	Name       string `json:"name,omitempty"`
}

// forHelm converts the capabilities. Without a version they have that of the
// Kubernetes libraries, as in helm template.
func (c Capabilities) forHelm() (*common.Capabilities, error) {
	converted := common.DefaultCapabilities.Copy()
	converted.APIVersions = slices.Compact(slices.Sorted(slices.Values(c.APIVersions)))
	if c.KubeVersion != "" {
		version, err := common.ParseKubeVersion(c.KubeVersion)
		if err != nil {
			return nil, fmt.Errorf("%q is not a version of Kubernetes; write it like 1.34.0", c.KubeVersion)
		}
		converted.KubeVersion = *version
	}
	return converted, nil
}

func isCRD(obj object.Object) bool { return obj.GetKind() == "CustomResourceDefinition" }

// DefinedAPIs returns what the CRDs among objects add to a cluster's APIVersions.
func DefinedAPIs(objects []object.Object) []string {
	var apis []string
	for _, obj := range objects {
		if !isCRD(obj) {
			continue
		}
		group, _, _ := unstructured.NestedString(obj.Object, "spec", "group")
		kind, _, _ := unstructured.NestedString(obj.Object, "spec", "names", "kind")
		field, _, _ := unstructured.NestedFieldNoCopy(obj.Object, "spec", "versions")
		versions, _ := field.([]any)
		for _, item := range versions {
			if version, _ := item.(map[string]any); version["served"] == true {
				api := fmt.Sprintf("%s/%v", group, version["name"])
				apis = append(apis, api, api+"/"+kind)
			}
		}
	}
	return apis
}

// without returns the items of all that are not among some.
func without(all, some []string) []string {
	return slices.DeleteFunc(slices.Clone(all), func(item string) bool { return slices.Contains(some, item) })
}
