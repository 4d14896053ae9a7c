package health

import (
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"berth.dev/berth/object"
)

const (
	reasonUnbound = "ClaimNotBound"
	// binderDelay is ample time for the volume controller to act on a new claim.
	binderDelay = 5 * time.Second
)

func judgeVolume(obj *unstructured.Unstructured) Verdict {
	switch phase := stringOf(obj, "status", "phase"); phase {
	case "Available", "Bound":
		return stated(Ready, "", "%s", strings.ToLower(phase))
	case "Released":
		return Verdict{State: Ready, Message: "released", Warnings: []string{"its claim is gone, and no other can bind to it until spec.claimRef is cleared"}}
	case "Failed":
		return stated(Failed, "VolumeFailed", "%s", joinParts("the volume has failed", stringOf(obj, "status", "message")))
	}
	return stated(Pending, "VolumePending", "not available yet")
}

func judgeClaim(obj *unstructured.Unstructured) Verdict {
	switch stringOf(obj, "status", "phase") {
	case "Bound":
		v := stated(Ready, "", "bound")
		for _, trouble := range [...]string{"ControllerResizeError", "NodeResizeError", "ModifyVolumeError"} {
			if c := kubeConditionOf(obj, trouble); c.holds() {
				v.Warnings = append(v.Warnings, joinParts(trouble, c.Message))
			}
		}
		return v
	case "Lost":
		return stated(Failed, "ClaimLost", "its volume %q is gone", stringOf(obj, "spec", "volumeName"))
	}
	return stated(Pending, reasonUnbound, "not bound to a volume")
}

// assessClaim never fails a claim for its class: a volume that carries the
// class's name can bind it at any time.
func assessClaim(obj *unstructured.Unstructured, v Verdict, s Situation) Verdict {
	if v.State != Pending || stringOf(obj, "spec", "volumeName") != "" {
		return v
	}
	name := stringOf(obj, "spec", "storageClassName")
	if name == "" {
		name = annotationOf(obj, "volume.beta.kubernetes.io/storage-class")
	}
	classes, known := s.Cluster.List(schema.GroupKind{Group: "storage.k8s.io", Kind: "StorageClass"}, "")
	if !known {
		return guessBinding(obj, name, v, s)
	}
	i := slices.IndexFunc(classes, func(class *unstructured.Unstructured) bool { return class.GetName() == name })
	if i >= 0 {
		if stringOf(classes[i], "volumeBindingMode") == "WaitForFirstConsumer" && annotationOf(obj, "volume.kubernetes.io/selected-node") == "" {
			return bindsLate()
		}
		return waitForProvisioner(obj, v)
	}
	if quiet, ok := leftAlone(v, s); ok {
		return quiet
	}
	v = stated(Pending, "StorageClassNotFound", "StorageClass %q does not exist (%s)", name, thereAre(classes))
	if name == "" {
		v = stated(Pending, "NoStorageClass", "no volume fits it, and it has no StorageClass to make one (%s)", thereAre(classes))
	}
	v.Next = kubectlCommand("", "get", "storageclass")
	return v
}

func bindsLate() Verdict { return stated(Paused, "WaitForFirstConsumer", "binds at first use") }

func provisionerOf(claim *unstructured.Unstructured) string {
	return annotationOf(claim, "volume.kubernetes.io/storage-provisioner")
}

func waitForProvisioner(obj *unstructured.Unstructured, v Verdict) Verdict {
	if provisioner := provisionerOf(obj); provisioner != "" {
		v.Message = "waiting for " + provisioner + " to provision a volume"
	}
	return v
}

// guessBinding does without the right to read classes. The volume controller
// soon hands a claim to a provisioner or warns of it, unless it binds late.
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
		return stated(Unverified, reasonUnbound, "not bound, and %s cannot be read to see whether it binds at first use", ref)
	case len(events) == 0:
		return bindsLate()
	}
	return v
}

// thereAre lists the first few names of objs.
func thereAre(objs []*unstructured.Unstructured) string {
	const most = 10
	if len(objs) == 0 {
		return "there are none"
	}
	names := make([]string, len(objs))
	for i, obj := range objs {
		names[i] = obj.GetName()
	}
	slices.Sort(names)
	if len(names) > most {
		names = append(names[:most], "...")
	}
	return "there are: " + strings.Join(names, ", ")
}
