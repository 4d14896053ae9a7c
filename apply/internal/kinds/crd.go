package kinds

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	cliobject "sigs.k8s.io/cli-utils/pkg/object"

	"berth.dev/berth/internal/discovery"
	"berth.dev/berth/internal/fieldset"
	"berth.dev/berth/object"
)

// DefinedBy returns the kind that a CRD defines.
func DefinedBy(crd *unstructured.Unstructured) schema.GroupKind {
	kind, _ := cliobject.GetCRDGroupKind(crd)
	return kind
}

// ServedBy returns the resources that a CRD serves.
func ServedBy(crd *unstructured.Unstructured) []discovery.Resource {
	var served []discovery.Resource
	versions, _ := fieldset.Path{"spec", "versions"}.Get(crd.Object)
	list, _ := versions.([]any)
	for _, element := range list {
		version, _ := element.(map[string]any)
		if name, _ := version["name"].(string); version["served"] == true {
			served = append(served, discovery.Resource{
				GroupVersionKind: DefinedBy(crd).WithVersion(name),
				Plural:           fieldset.Text(crd, "spec", "names", "plural"),
				Namespaced:       fieldset.Text(crd, "spec", "scope") == "Namespaced",
			})
		}
	}
	return served
}

// Defined returns what the CRDs among objs will serve.
func Defined(objs []object.Object) map[schema.GroupVersionKind]discovery.Resource {
	defined := map[schema.GroupVersionKind]discovery.Resource{}
	for _, obj := range objs {
		if obj.GroupVersionKind().GroupKind() == CRD {
			for _, resource := range ServedBy(obj.Unstructured) {
				defined[resource.GroupVersionKind] = resource
			}
		}
	}
	return defined
}
