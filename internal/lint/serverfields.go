package lint

import (
	"strings"
)

const lastApplied = "kubectl.kubernetes.io/last-applied-configuration"

// stripServerFields removes what a cluster wrote into the object.
func (c *cleaner) stripServerFields() {
	if c.get("metadata", "uid") != nil || c.get("metadata", "resourceVersion") != nil {
		c.stripAllocations()
	}
	delete(c.fields, "status")
	c.remove([]string{"metadata"}, "resourceVersion", "uid", "managedFields", "creationTimestamp",
		"generation", "selfLink", "deletionTimestamp", "deletionGracePeriodSeconds")
	// kapp's "original", like kubectl's annotation, is a copy of the object, Secret values included.
	c.removeAnnotations(lastApplied, "kapp.k14s.io/original", "kapp.k14s.io/original-diff-md5",
		"deployment.kubernetes.io/revision", "deprecated.daemonset.template.generation")

	switch c.kind {
	case "Job.batch":
		c.stripJobSelector()
	case "ClusterRole.rbac.authorization.k8s.io":
		// The aggregation controller overwrites the rules, so they would always differ.
		if c.get("aggregationRule") != nil {
			delete(c.fields, "rules")
		}
	}
}

// stripAllocations removes from an exported object what ties it to the cluster
// that it came from. In an object that a person wrote, these fields are intended and stay.
func (c *cleaner) stripAllocations() {
	// With an owner's UID that it does not know, a cluster deletes the object at once.
	c.remove([]string{"metadata"}, "ownerReferences")
	spec := []string{"spec"}
	applied, _ := c.get("metadata", "annotations", lastApplied).(string)
	chosen := func(field string) bool { return strings.Contains(applied, `"`+field+`":`) }
	switch c.kind {
	case "Service":
		if c.get("spec", "clusterIP") != "None" && !chosen("clusterIP") && !chosen("clusterIPs") {
			c.remove(spec, "clusterIP", "clusterIPs")
		}
	case "Pod":
		c.remove(spec, "ephemeralContainers")
		if !chosen("nodeName") {
			c.remove(spec, "nodeName")
		}
	case "PersistentVolumeClaim":
		if c.get("metadata", "annotations", "pv.kubernetes.io/bound-by-controller") != nil {
			c.remove(spec, "volumeName")
		}
		c.removeAnnotations("pv.kubernetes.io/bind-completed", "pv.kubernetes.io/bound-by-controller",
			"volume.kubernetes.io/selected-node", "volume.kubernetes.io/storage-provisioner",
			"volume.beta.kubernetes.io/storage-provisioner")
	case "PersistentVolume":
		// With the UID of another cluster's PVC, the PV counts as released, and may be reclaimed.
		c.remove([]string{"spec", "claimRef"}, "uid", "resourceVersion")
	case "Secret":
		if c.get("type") == "kubernetes.io/service-account-token" {
			c.removeAnnotations("kubernetes.io/service-account.uid")
			c.remove([]string{"data"}, "token", "ca.crt", "namespace")
		}
	}
}

// stripJobSelector removes the selector and labels that the server derives from
// a Job's UID, and refuses from anyone else.
func (c *cleaner) stripJobSelector() {
	generated := c.get("spec", "selector", "matchLabels", "batch.kubernetes.io/controller-uid") != nil ||
		c.get("spec", "selector", "matchLabels", "controller-uid") != nil
	if manual, _ := c.get("spec", "manualSelector").(bool); manual || !generated {
		return
	}
	c.remove([]string{"spec"}, "selector")
	for _, metadata := range [][]string{{"metadata"}, {"spec", "template", "metadata"}} {
		if c.remove(extend(metadata, "labels"), "controller-uid", "batch.kubernetes.io/controller-uid",
			"job-name", "batch.kubernetes.io/job-name") {
			c.remove(metadata, "labels")
		}
	}
}

func (c *cleaner) removeAnnotations(keys ...string) {
	if c.remove([]string{"metadata", "annotations"}, keys...) {
		c.remove([]string{"metadata"}, "annotations")
	}
}
