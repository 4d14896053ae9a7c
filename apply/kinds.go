package apply

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"berth.dev/berth/internal/lint"
)

const (
	rbacGroup      = "rbac.authorization.k8s.io"
	admissionGroup = "admissionregistration.k8s.io"
)

var (
	namespaceKind      = schema.GroupKind{Kind: "Namespace"}
	serviceKind        = schema.GroupKind{Kind: "Service"}
	secretKind         = schema.GroupKind{Kind: "Secret"}
	serviceAccountKind = schema.GroupKind{Kind: "ServiceAccount"}
	claimKind          = schema.GroupKind{Kind: "PersistentVolumeClaim"}
	volumeKind         = schema.GroupKind{Kind: "PersistentVolume"}
	podKind            = schema.GroupKind{Kind: "Pod"}
	jobKind            = schema.GroupKind{Group: "batch", Kind: "Job"}
	deploymentKind     = schema.GroupKind{Group: "apps", Kind: "Deployment"}
	replicaSetKind     = schema.GroupKind{Group: "apps", Kind: "ReplicaSet"}
	statefulSetKind    = schema.GroupKind{Group: "apps", Kind: "StatefulSet"}
	autoscalerKind     = schema.GroupKind{Group: "autoscaling", Kind: "HorizontalPodAutoscaler"}
	clusterRoleKind    = schema.GroupKind{Group: rbacGroup, Kind: "ClusterRole"}
	crdKind            = schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}
	apiServiceKind     = schema.GroupKind{Group: "apiregistration.k8s.io", Kind: "APIService"}
)

// layer is a kind's place between what others rest on and what rests on them.
// It settles references that point both ways, and the order of deletion.
type layer int

const (
	foundationLayer layer = iota
	accessLayer
	supportLayer
	workloadLayer
	extensionLayer
	customLayer
)

func layerOf(kind schema.GroupKind) layer {
	switch {
	case kind == namespaceKind, kind == crdKind, kind == volumeKind:
		return foundationLayer
	case kind.Group == rbacGroup:
		return accessLayer
	case kind.Group == "apps", kind.Group == "batch", kind == podKind:
		return workloadLayer
	case kind.Group == admissionGroup, kind == apiServiceKind:
		return extensionLayer
	case isCustom(kind):
		return customLayer
	}
	return supportLayer
}

func isCustom(kind schema.GroupKind) bool {
	_, builtIn := lint.ClusterScoped(kind)
	return !builtIn
}

// isProtected reports whether deleting an object of the kind destroys data or
// other objects with it.
func isProtected(kind schema.GroupKind) bool {
	return slices.Contains([]schema.GroupKind{namespaceKind, crdKind, claimKind, volumeKind}, kind)
}

func isWebhookConfiguration(kind schema.GroupKind) bool {
	return kind.Group == admissionGroup && strings.HasSuffix(kind.Kind, "WebhookConfiguration")
}

// governsAdmission reports whether objects of the kind decide what the server accepts.
func governsAdmission(kind schema.GroupKind) bool {
	return kind.Group == admissionGroup || kind.Group == "" && (kind.Kind == "ResourceQuota" || kind.Kind == "LimitRange")
}
