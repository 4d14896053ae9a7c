// Package kinds holds what berth knows about kinds of objects.
package kinds

import (
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	cliobject "sigs.k8s.io/cli-utils/pkg/object"

	"berth.dev/berth/internal/discovery"
	"berth.dev/berth/internal/fieldset"
	"berth.dev/berth/internal/lint"
	"berth.dev/berth/object"
)

// The API groups whose kinds are treated alike.
const (
	RBACGroup      = "rbac.authorization.k8s.io"
	AdmissionGroup = "admissionregistration.k8s.io"
)

// The kinds that have rules of their own.
var (
	Namespace      = schema.GroupKind{Kind: "Namespace"}
	Service        = schema.GroupKind{Kind: "Service"}
	Secret         = schema.GroupKind{Kind: "Secret"}
	ConfigMap      = schema.GroupKind{Kind: "ConfigMap"}
	ServiceAccount = schema.GroupKind{Kind: "ServiceAccount"}
	ResourceQuota  = schema.GroupKind{Kind: "ResourceQuota"}
	Event          = schema.GroupKind{Kind: "Event"}
	PVC            = schema.GroupKind{Kind: "PersistentVolumeClaim"}
	PV             = schema.GroupKind{Kind: "PersistentVolume"}
	Pod            = schema.GroupKind{Kind: "Pod"}
	Job            = schema.GroupKind{Group: "batch", Kind: "Job"}
	Deployment     = schema.GroupKind{Group: "apps", Kind: "Deployment"}
	ReplicaSet     = schema.GroupKind{Group: "apps", Kind: "ReplicaSet"}
	StatefulSet    = schema.GroupKind{Group: "apps", Kind: "StatefulSet"}
	DaemonSet      = schema.GroupKind{Group: "apps", Kind: "DaemonSet"}
	HPA            = schema.GroupKind{Group: "autoscaling", Kind: "HorizontalPodAutoscaler"}
	ClusterRole    = schema.GroupKind{Group: RBACGroup, Kind: "ClusterRole"}
	CRD            = schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}
	APIService     = schema.GroupKind{Group: "apiregistration.k8s.io", Kind: "APIService"}
)

// Layer is a kind's place between what others need and what needs them. It
// decides references that point both ways, and the order of deletion.
type Layer int

// The layers, from the bottom up.
const (
	Foundation Layer = iota
	RBAC
	Support
	Workload
	Extension
	Custom
)

// LayerOf returns the layer of a kind.
func LayerOf(kind schema.GroupKind) Layer {
	switch {
	case kind == Namespace, kind == CRD, kind == PV:
		return Foundation
	case kind.Group == RBACGroup:
		return RBAC
	case kind.Group == "apps", kind.Group == "batch", kind == Pod:
		return Workload
	case kind.Group == AdmissionGroup, kind == APIService:
		return Extension
	case IsCustom(kind):
		return Custom
	}
	return Support
}

// IsCustom reports whether a kind is not built into Kubernetes.
func IsCustom(kind schema.GroupKind) bool {
	_, builtIn := lint.ClusterScoped(kind)
	return !builtIn
}

// IsWorkload reports whether a kind is a Pod, or a built-in kind that makes pods.
func IsWorkload(kind schema.GroupKind) bool { return LayerOf(kind) == Workload }

// IsProtected reports whether deleting an object of the kind destroys data or other objects.
func IsProtected(kind schema.GroupKind) bool {
	return kind == Namespace || kind == CRD || kind == PVC || kind == PV
}

// RunsToEnd reports whether a hook of the kind is waited for until it completes.
func RunsToEnd(kind schema.GroupKind) bool { return kind == Job || kind == Pod }

// IsWebhookConfiguration reports whether the kind configures admission webhooks.
func IsWebhookConfiguration(kind schema.GroupKind) bool {
	return kind.Group == AdmissionGroup && strings.HasSuffix(kind.Kind, "WebhookConfiguration")
}

// GovernsAdmission reports whether objects of the kind decide what the server accepts.
func GovernsAdmission(kind schema.GroupKind) bool {
	return kind.Group == AdmissionGroup || kind == ResourceQuota || kind == schema.GroupKind{Kind: "LimitRange"}
}

// NamespaceRef refers to a Namespace.
func NamespaceRef(name string) object.Ref { return object.Ref{Kind: Namespace.Kind, Name: name} }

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
