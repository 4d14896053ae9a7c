package health

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"berth.dev/berth/object"
)

// quotaResync is how long after its deletion time a pod may still count against a ResourceQuota.
// It is the default of the controller manager's --resource-quota-sync-period.
const quotaResync = 5 * time.Minute

// healedBy keeps a finding from failing the object, and says what will remove it.
func (f *finding) healedBy(what string) {
	f.severity, f.healing, f.Message = transient, true, f.Message+"; "+what
}

// awaitFreedQuota spares a workload whose pods exceed a quota while another pod is terminating.
func awaitFreedQuota(f *finding, namespace string, s Situation) {
	if !strings.Contains(f.Message, "exceeded quota") {
		return
	}
	pods, _ := s.Cluster.List(podKind, namespace)
	for _, pod := range pods {
		if deleted := pod.GetDeletionTimestamp(); deleted != nil && !hasFinished(pod) {
			f.recheck = latestOf(f.recheck, deleted.Add(quotaResync))
		}
	}
	if s.Now.Before(f.recheck) {
		f.healedBy("a terminating pod may free the quota")
	} else {
		f.recheck = time.Time{}
	}
}

// awaitSecrets spares the findings about a Secret of obj that is still to be created.
func awaitSecrets(obj *unstructured.Unstructured, found []finding, s Situation) []finding {
	for i := range found {
		f := &found[i]
		for _, ref := range object.References(obj) {
			if ref.Kind != "Secret" || f.severity != persistent ||
				!strings.Contains(f.Message, fmt.Sprintf("secret %q not found", ref.Name)) && (f.Kind != ref.Kind || f.Name != ref.Name) {
				continue
			}
			if names, _ := s.Cluster.Names(ref.GroupKind(), ref.Namespace); slices.Contains(names, ref.Name) {
				f.healedBy("it exists now, and the kubelet will try again")
			} else if producer := cmp.Or(csiProducerOf(ref.Ref, obj, s), producerOf(ref.Ref, s)); producer != "" {
				f.healedBy(producer + " is about to create it")
			}
		}
	}
	return found
}

// secretProducers are the kinds from which an operator creates a Secret.
var secretProducers = []struct {
	kind schema.GroupKind
	// secretName is the path to the Secret's name, which defaults to the object's own.
	secretName []string
	// progress is the condition that is false once the operator has tried and failed.
	progress string
}{
	{schema.GroupKind{Group: "cert-manager.io", Kind: "Certificate"}, []string{"spec", "secretName"}, "Issuing"},
	{schema.GroupKind{Group: "external-secrets.io", Kind: "ExternalSecret"}, []string{"spec", "target", "name"}, "Ready"},
	{schema.GroupKind{Group: "bitnami.com", Kind: "SealedSecret"}, []string{"metadata", "name"}, "Synced"},
}

// producerOf names an object from which a Secret is being created, or returns "".
func producerOf(secret object.Ref, s Situation) string {
	for _, producer := range secretProducers {
		objs, _ := s.Cluster.List(producer.kind, secret.Namespace)
		for _, obj := range objs {
			if cmp.Or(stringOf(obj, producer.secretName...), obj.GetName()) == secret.Name && !kubeConditionOf(obj, producer.progress).isFalse() {
				return obj.GetKind() + "/" + obj.GetName()
			}
		}
	}
	return ""
}

// csiProducerOf names a SecretProviderClass that obj's pods mount and that lists the Secret, or
// returns "". The Secrets Store CSI driver creates the Secret only after such a mount.
func csiProducerOf(secret object.Ref, obj *unstructured.Unstructured, s Situation) string {
	spec, _ := object.PodSpec(obj)
	for _, volume := range objectsAt(&unstructured.Unstructured{Object: spec}, "volumes") {
		if secret.Kind != "Secret" || stringOf(volume, "csi", "driver") != "secrets-store.csi.k8s.io" {
			continue
		}
		name := stringOf(volume, "csi", "volumeAttributes", "secretProviderClass")
		class, known := s.Cluster.Get(object.Ref{Group: "secrets-store.csi.x-k8s.io", Kind: "SecretProviderClass", Namespace: secret.Namespace, Name: name})
		lists := func(synced *unstructured.Unstructured) bool { return stringOf(synced, "secretName") == secret.Name }
		if !known || class != nil && slices.ContainsFunc(objectsAt(class, "spec", "secretObjects"), lists) {
			return "SecretProviderClass/" + name
		}
	}
	return ""
}
