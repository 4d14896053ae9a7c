package lint

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/kubernetes/scheme"

	"berth.dev/berth/internal/nearest"
	"berth.dev/berth/object"
)

// UnknownKind returns the [*object.InputError] for an object whose kind or
// version is not among those served, with what was most likely meant.
func UnknownKind(obj object.Object, served []schema.GroupVersionKind) error {
	want := obj.GroupVersionKind()
	field, advice := kindAdvice(want, served)
	return fieldError(obj, []string{field}, "the cluster does not serve kind %q in %q; %s", want.Kind, obj.GetAPIVersion(), advice)
}

// kindAdvice returns the field that is wrong and what to do about it.
func kindAdvice(want schema.GroupVersionKind, served []schema.GroupVersionKind) (field, advice string) {
	if want.Kind == "PodSecurityPolicy" && (want.Group == "policy" || want.Group == "extensions") {
		return "kind", "it was removed in Kubernetes 1.25; use Pod Security Admission labels on the namespace"
	}
	var siblings, groups, builtIn []string
	var sameKind []schema.GroupVersionKind
	for _, kind := range served {
		if kind.Group == want.Group {
			siblings = append(siblings, kind.Kind)
		}
		if kind.Kind == want.Kind {
			sameKind, groups = append(sameKind, kind), append(groups, kind.Group)
		}
		if _, known := ClusterScoped(kind.GroupKind()); known {
			builtIn = append(builtIn, kind.Kind)
		}
	}
	// Custom groups have a dot. One that is not served is more likely not
	// installed than a typo for another group that has the same kind.
	custom := strings.Contains(want.Group, ".")
	if successor, ok := bestVersion(sameKind, func(group string) bool {
		if slices.Contains(groups, want.Group) {
			return group == want.Group
		}
		_, known := ClusterScoped(schema.GroupKind{Group: group, Kind: want.Kind})
		if !custom {
			return known
		}
		return group != "" && len(siblings) == 0 && group == nearest.Name(want.Group, groups)
	}); ok {
		return "apiVersion", fmt.Sprintf("it serves it in %q: use that apiVersion, and check the fields that differ", successor)
	}
	if !custom {
		siblings = append(siblings, builtIn...)
	}
	if meant := nearest.Name(want.Kind, siblings); meant != "" {
		return "kind", fmt.Sprintf("did you mean %q?", meant)
	}
	if _, known := ClusterScoped(want.GroupKind()); known {
		return "kind", "it needs another version of Kubernetes, or a feature gate"
	}
	return "kind", "install its CustomResourceDefinition first, or add it to this instance"
}

// bestVersion returns the most stable apiVersion among the kinds of accepted groups.
func bestVersion(kinds []schema.GroupVersionKind, accept func(group string) bool) (string, bool) {
	kinds = slices.DeleteFunc(slices.Clone(kinds), func(kind schema.GroupVersionKind) bool { return !accept(kind.Group) })
	if len(kinds) == 0 {
		return "", false
	}
	return slices.MaxFunc(kinds, func(a, b schema.GroupVersionKind) int {
		return version.CompareKubeAwareVersionStrings(a.Version, b.Version)
	}).GroupVersion().String(), true
}

// builtinKinds indexes client-go's scheme, which can only be searched by version.
var builtinKinds = sync.OnceValue(func() map[schema.GroupKind]bool {
	kinds := map[schema.GroupKind]bool{}
	for kind := range scheme.Scheme.AllKnownTypes() {
		kinds[kind.GroupKind()] = true
	}
	return kinds
})

// ClusterScoped gives the scope of a kind that is built into Kubernetes, for
// when there is no cluster to ask. For any other kind, known is false.
func ClusterScoped(kind schema.GroupKind) (clusterScoped, known bool) {
	switch kind.String() {
	case "ComponentStatus", "Namespace", "Node", "PersistentVolume",
		"MutatingAdmissionPolicy.admissionregistration.k8s.io",
		"MutatingAdmissionPolicyBinding.admissionregistration.k8s.io",
		"MutatingWebhookConfiguration.admissionregistration.k8s.io",
		"ValidatingAdmissionPolicy.admissionregistration.k8s.io",
		"ValidatingAdmissionPolicyBinding.admissionregistration.k8s.io",
		"ValidatingWebhookConfiguration.admissionregistration.k8s.io", "CustomResourceDefinition.apiextensions.k8s.io",
		"APIService.apiregistration.k8s.io", "SelfSubjectReview.authentication.k8s.io",
		"TokenReview.authentication.k8s.io", "SelfSubjectAccessReview.authorization.k8s.io",
		"SelfSubjectRulesReview.authorization.k8s.io", "SubjectAccessReview.authorization.k8s.io",
		"CertificateSigningRequest.certificates.k8s.io", "ClusterTrustBundle.certificates.k8s.io",
		"FlowSchema.flowcontrol.apiserver.k8s.io", "PriorityLevelConfiguration.flowcontrol.apiserver.k8s.io",
		"StorageVersion.internal.apiserver.k8s.io", "IPAddress.networking.k8s.io", "IngressClass.networking.k8s.io",
		"ServiceCIDR.networking.k8s.io", "RuntimeClass.node.k8s.io", "ClusterRole.rbac.authorization.k8s.io",
		"ClusterRoleBinding.rbac.authorization.k8s.io", "DeviceClass.resource.k8s.io",
		"DeviceTaintRule.resource.k8s.io", "ResourcePoolStatusRequest.resource.k8s.io", "ResourceSlice.resource.k8s.io",
		"PriorityClass.scheduling.k8s.io", "CSIDriver.storage.k8s.io", "CSINode.storage.k8s.io",
		"StorageClass.storage.k8s.io", "VolumeAttachment.storage.k8s.io", "VolumeAttributesClass.storage.k8s.io",
		"StorageVersionMigration.storagemigration.k8s.io":
		return true, true
	default:
		return false, builtinKinds()[kind]
	}
}
