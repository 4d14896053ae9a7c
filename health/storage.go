package health

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"berth.dev/berth/object"
)

const (
	reasonUnbound = "ClaimNotBound"
	// binderDelay is ample time for the PV controller to act on a new PVC.
	binderDelay = 5 * time.Second
)

func judgePV(obj *unstructured.Unstructured) Verdict {
	switch phase := stringOf(obj, "status", "phase"); phase {
	case "Available", "Bound":
		return verdictf(Ready, "", "%s", strings.ToLower(phase))
	case "Released":
		return Verdict{State: Ready, Message: "released", Warnings: []string{"its PVC is gone, and no other can bind to it until spec.claimRef is cleared"}}
	case "Failed":
		return verdictf(Failed, "VolumeFailed", "%s", joinParts("the PV has failed", stringOf(obj, "status", "message")))
	}
	return verdictf(Pending, "VolumePending", "not available yet")
}

func judgePVC(obj *unstructured.Unstructured) Verdict {
	switch stringOf(obj, "status", "phase") {
	case "Bound":
		v := judgeSize(obj)
		if c := kubeConditionOf(obj, "ModifyVolumeError"); c.isTrue() {
			v.Warnings = []string{joinParts(c.Type, c.Message)}
		}
		return v
	case "Lost":
		return verdictf(Failed, "ClaimLost", "its PV %q is gone", stringOf(obj, "spec", "volumeName"))
	}
	return verdictf(Pending, reasonUnbound, "not bound to a PV")
}

// assessPVC never fails a PVC for a missing StorageClass: a PV with that class name can bind it at
// any time.
func assessPVC(obj *unstructured.Unstructured, v Verdict, s Situation) Verdict {
	if stringOf(obj, "status", "phase") == "Bound" {
		return assessSize(obj, v, s)
	}
	if v.State != Pending || stringOf(obj, "spec", "volumeName") != "" {
		return v
	}
	name := cmp.Or(stringOf(obj, "spec", "storageClassName"), annotationOf(obj, "volume.beta.kubernetes.io/storage-class"))
	classes, known := s.Cluster.List(schema.GroupKind{Group: "storage.k8s.io", Kind: "StorageClass"}, "")
	if !known {
		return guessBinding(obj, name, v, s)
	}
	i := slices.IndexFunc(classes, func(class *unstructured.Unstructured) bool { return class.GetName() == name })
	if i >= 0 {
		if stringOf(classes[i], "volumeBindingMode") == "WaitForFirstConsumer" && annotationOf(obj, "volume.kubernetes.io/selected-node") == "" {
			return waitsForFirstConsumer()
		}
		return waitForProvisioner(obj, v)
	}
	if quiet, ok := inQuietPeriod(v, s); ok {
		return quiet
	}
	v = verdictf(Pending, "StorageClassNotFound", "StorageClass %q does not exist (%s)", name, listNames(classes))
	if name == "" {
		v = verdictf(Pending, "NoStorageClass", "no PV matches it, and it has no StorageClass to provision one (%s)", listNames(classes))
	}
	v.Next = kubectlCommand("", "get", "storageclass")
	return v
}

func waitsForFirstConsumer() Verdict {
	return verdictf(Paused, "WaitForFirstConsumer", "binds at first use")
}

func provisionerOf(pvc *unstructured.Unstructured) string {
	return annotationOf(pvc, "volume.kubernetes.io/storage-provisioner")
}

func waitForProvisioner(obj *unstructured.Unstructured, v Verdict) Verdict {
	if provisioner := provisionerOf(obj); provisioner != "" {
		v.Message = "waiting for " + provisioner + " to provision a PV"
	}
	return v
}

// guessBinding is used without permission to list StorageClasses. Unless the class waits for a
// first consumer, the PV controller soon assigns a provisioner or emits a Warning event.
func guessBinding(obj *unstructured.Unstructured, class string, v Verdict, s Situation) Verdict {
	if class == "" || provisionerOf(obj) != "" {
		return waitForProvisioner(obj, v)
	}
	if end := obj.GetCreationTimestamp().Add(binderDelay); s.Now.Before(end) {
		return recheckBy(v, end)
	}
	switch events, known := s.Cluster.Events(obj.GetNamespace(), obj.GetUID()); {
	case !known:
		ref := object.Ref{Kind: "StorageClass", Name: class}
		return verdictf(Unverified, reasonUnbound, "not bound, and %s cannot be read to see whether it binds at first use", ref)
	case len(events) == 0:
		return waitsForFirstConsumer()
	}
	return v
}

func listNames(objs []*unstructured.Unstructured) string {
	names := make([]string, len(objs))
	for i, obj := range objs {
		names[i] = obj.GetName()
	}
	return thereAre(names)
}

// thereAre lists the first few of names, in order and once each.
func thereAre(names []string) string {
	const most = 10
	if len(names) == 0 {
		return "there are none"
	}
	if names = slices.Compact(slices.Sorted(slices.Values(names))); len(names) > most {
		names = append(names[:most], "...")
	}
	return "there are: " + strings.Join(names, ", ")
}
