package lint

import (
	"strings"
)

const lastApplied = "kubectl.kubernetes.io/last-applied-configuration"

// stripServerFields removes what a cluster wrote into the object.
func (d *draft) stripServerFields() {
	if d.get("metadata", "uid") != nil || d.get("metadata", "resourceVersion") != nil {
		d.stripAllocations()
	}
	delete(d.fields, "status")
	d.remove([]string{"metadata"}, "resourceVersion", "uid", "managedFields", "creationTimestamp",
		"generation", "selfLink", "deletionTimestamp", "deletionGracePeriodSeconds")
	// kapp's "original", like kubectl's annotation, is a copy of the object, Secret values included.
	d.removeAnnotations(lastApplied, "kapp.k14s.io/original", "kapp.k14s.io/original-diff-md5",
		"deployment.kubernetes.io/revision", "deprecated.daemonset.template.generation")

	switch d.kind {
	case "Job.batch":
		d.stripJobSelector()
	case "ClusterRole.rbac.authorization.k8s.io":
		// The aggregation controller overwrites the rules, so they would always differ.
		if d.get("aggregationRule") != nil {
			delete(d.fields, "rules")
		}
	}
}

// stripAllocations removes from an exported object what ties it to the cluster
// that it came from. In an object that a person wrote, these fields are meant.
func (d *draft) stripAllocations() {
	// With an owner's UID that it does not know, a cluster deletes the object at once.
	d.remove([]string{"metadata"}, "ownerReferences")
	spec := []string{"spec"}
	applied, _ := d.get("metadata", "annotations", lastApplied).(string)
	chosen := func(field string) bool { return strings.Contains(applied, `"`+field+`":`) }
	switch d.kind {
	case "Service":
		if d.get("spec", "clusterIP") != "None" && !chosen("clusterIP") && !chosen("clusterIPs") {
			d.remove(spec, "clusterIP", "clusterIPs")
		}
	case "Pod":
		d.remove(spec, "ephemeralContainers")
		if !chosen("nodeName") {
			d.remove(spec, "nodeName")
		}
	case "PersistentVolumeClaim":
		if d.get("metadata", "annotations", "pv.kubernetes.io/bound-by-controller") != nil {
			d.remove(spec, "volumeName")
		}
		d.removeAnnotations("pv.kubernetes.io/bind-completed", "pv.kubernetes.io/bound-by-controller",
			"volume.kubernetes.io/selected-node", "volume.kubernetes.io/storage-provisioner",
			"volume.beta.kubernetes.io/storage-provisioner")
	case "PersistentVolume":
		// With a stale UID the volume counts as released, and may be reclaimed.
		d.remove([]string{"spec", "claimRef"}, "uid", "resourceVersion")
	case "Secret":
		if d.get("type") == "kubernetes.io/service-account-token" {
			d.removeAnnotations("kubernetes.io/service-account.uid")
			d.remove([]string{"data"}, "token", "ca.crt", "namespace")
		}
	}
}

// stripJobSelector removes the selector and labels that the server derives from
// a Job's UID, and refuses from anyone else.
func (d *draft) stripJobSelector() {
	generated := d.get("spec", "selector", "matchLabels", "batch.kubernetes.io/controller-uid") != nil ||
		d.get("spec", "selector", "matchLabels", "controller-uid") != nil
	if manual, _ := d.get("spec", "manualSelector").(bool); manual || !generated {
		return
	}
	d.remove([]string{"spec"}, "selector")
	for _, metadata := range [][]string{{"metadata"}, {"spec", "template", "metadata"}} {
		if d.remove(extend(metadata, "labels"), "controller-uid", "batch.kubernetes.io/controller-uid",
			"job-name", "batch.kubernetes.io/job-name") {
			d.remove(metadata, "labels")
		}
	}
}

func (d *draft) removeAnnotations(keys ...string) {
	if d.remove([]string{"metadata", "annotations"}, keys...) {
		d.remove([]string{"metadata"}, "annotations")
	}
}
