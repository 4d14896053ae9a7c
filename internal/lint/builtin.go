package lint

import (
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
)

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
