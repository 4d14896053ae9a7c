package object

import (
	"cmp"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Reference is one object's mention of another.
type Reference struct {
	Ref

	// Key is the entry wanted from a ConfigMap or Secret, if it is just one.
	Key string
	// Optional says that the referring object can work without it.
	Optional bool
}

const (
	rbacGroup   = "rbac.authorization.k8s.io"
	tektonGroup = "tekton.dev"
)

// References returns what obj refers to by the fields that Kubernetes and
// Tekton define, in a fixed order. An object that is mentioned twice is listed
// twice. A reference that names no namespace gets that of obj.
func References(obj *unstructured.Unstructured) []Reference {
	c := collector{namespace: obj.GetNamespace()}
	if spec, ok := PodSpec(obj); ok {
		c.podSpec(spec)
	}
	root := fields(obj.Object)
	spec := root.at("spec")
	switch group, kind := groupOf(obj), obj.GetKind(); group {
	case "":
		c.core(kind, root)
	case "apps":
		spec.each("volumeClaimTemplates.spec", c.claim)
	case rbacGroup:
		c.binding(root)
	case "networking.k8s.io":
		if kind == "Ingress" {
			c.ingress(spec)
		}
	case "autoscaling":
		target := spec.at("scaleTargetRef")
		c.add(Reference{Ref: Ref{groupIn(target.text("apiVersion")), target.text("kind"), c.namespace, target.text("name")}})
	case "admissionregistration.k8s.io":
		root.each("webhooks.clientConfig.service", c.service)
		policy := strings.TrimSuffix(kind, "Binding")
		c.add(Reference{Ref: Ref{Group: group, Kind: policy, Name: spec.text("policyName")}})
	case "apiregistration.k8s.io":
		spec.each("service", c.service)
	case "apiextensions.k8s.io":
		spec.each("conversion.webhook.clientConfig.service", c.service)
	case "gateway.networking.k8s.io":
		c.add(Reference{Ref: Ref{Group: group, Kind: "GatewayClass", Name: spec.text("gatewayClassName")}})
	case tektonGroup:
		c.tekton(spec)
	}
	return c.found
}

type collector struct {
	namespace string
	found     []Reference
}

func (c *collector) add(r Reference) {
	if r.Name != "" && r.Kind != "" {
		c.found = append(c.found, r)
	}
}

// local adds a reference to a core object in the referrer's namespace.
func (c *collector) local(kind, name string, optional bool) {
	c.add(Reference{Ref: Ref{Kind: kind, Namespace: c.namespace, Name: name}, Optional: optional})
}

func (c *collector) podSpec(spec fields) {
	c.local("ServiceAccount", cmp.Or(spec.text("serviceAccountName"), spec.text("serviceAccount")), false)
	c.pullSecrets(spec)
	c.add(Reference{Ref: Ref{Group: "scheduling.k8s.io", Kind: "PriorityClass", Name: spec.text("priorityClassName")}})
	c.add(Reference{Ref: Ref{Group: "node.k8s.io", Kind: "RuntimeClass", Name: spec.text("runtimeClassName")}})
	spec.eachContainer(c.container)
	spec.each("volumes", c.volume)
	spec.each("resourceClaims", func(claim fields) {
		const group = "resource.k8s.io"
		c.add(Reference{Ref: Ref{group, "ResourceClaim", c.namespace, claim.text("resourceClaimName")}})
		c.add(Reference{Ref: Ref{group, "ResourceClaimTemplate", c.namespace, claim.text("resourceClaimTemplateName")}})
	})
}

// pullSecrets are optional: the kubelet tries the pull without a missing one.
func (c *collector) pullSecrets(owner fields) {
	owner.each("imagePullSecrets", func(secret fields) { c.local("Secret", secret.text("name"), true) })
}

func (c *collector) container(container fields) {
	container.each("env.valueFrom", func(from fields) {
		c.data("ConfigMap", from.at("configMapKeyRef"))
		c.data("Secret", from.at("secretKeyRef"))
	})
	container.each("envFrom", func(from fields) {
		c.data("ConfigMap", from.at("configMapRef"))
		c.data("Secret", from.at("secretRef"))
	})
}

func (c *collector) volume(volume fields) {
	c.data("ConfigMap", volume.at("configMap"))
	c.data("Secret", volume.at("secret"))
	c.local("PersistentVolumeClaim", volume.at("persistentVolumeClaim").text("claimName"), false)
	c.local("Secret", volume.at("csi.nodePublishSecretRef").text("name"), false)
	volume.each("projected.sources", c.volume)
	volume.each("ephemeral.volumeClaimTemplate.spec", c.claim)
}

// data adds a ConfigMap or Secret, once for each key that source picks from it.
func (c *collector) data(kind string, source fields) {
	if source == nil {
		return
	}
	optional, _ := source["optional"].(bool)
	ref := Ref{Kind: kind, Namespace: c.namespace, Name: cmp.Or(source.text("name"), source.text("secretName"))}
	before := len(c.found)
	source.each("items", func(item fields) { c.add(Reference{ref, item.text("key"), optional}) })
	if len(c.found) == before {
		c.add(Reference{ref, source.text("key"), optional})
	}
}

func (c *collector) core(kind string, root fields) {
	switch kind {
	case "PersistentVolumeClaim":
		c.claim(root.at("spec"))
	case "ServiceAccount":
		c.pullSecrets(root)
	case "Secret":
		// The token controller deletes a token whose account is not there.
		c.local("ServiceAccount", root.at("metadata.annotations").text("kubernetes.io/service-account.name"), false)
	}
}

func (c *collector) claim(spec fields) {
	c.add(Reference{Ref: Ref{Kind: "PersistentVolume", Name: spec.text("volumeName")}})
	// A claim binds to a volume of the same class name with no such class.
	c.add(Reference{Ref: Ref{Group: "storage.k8s.io", Kind: "StorageClass", Name: spec.text("storageClassName")}, Optional: true})
}

func (c *collector) binding(root fields) {
	role := root.at("roleRef")
	ref := Ref{Group: rbacGroup, Kind: role.text("kind"), Name: role.text("name")}
	if ref.Kind == "Role" {
		ref.Namespace = c.namespace
	}
	c.add(Reference{Ref: ref})
	root.each("subjects", func(subject fields) {
		if kind := subject.text("kind"); kind == "ServiceAccount" {
			namespace := cmp.Or(subject.text("namespace"), c.namespace)
			c.add(Reference{Ref: Ref{Kind: kind, Namespace: namespace, Name: subject.text("name")}, Optional: true})
		}
	})
}

func (c *collector) ingress(spec fields) {
	spec.each("defaultBackend.service", c.service)
	spec.each("rules.http.paths.backend.service", c.service)
	c.add(Reference{Ref: Ref{Group: "networking.k8s.io", Kind: "IngressClass", Name: spec.text("ingressClassName")}, Optional: true})
	// The certificate is often issued because of the Ingress, so after it.
	spec.each("tls", func(tls fields) { c.local("Secret", tls.text("secretName"), true) })
}

func (c *collector) service(service fields) {
	c.add(Reference{Ref: Ref{Kind: "Service", Namespace: cmp.Or(service.text("namespace"), c.namespace), Name: service.text("name")}})
}

// tekton reads the spec of a run, a Pipeline, a pipeline's task or a Task.
// They nest in each other and give their references the same field names.
func (c *collector) tekton(spec fields) {
	c.tektonRef("Pipeline", spec.at("pipelineRef"))
	c.tektonRef("Task", spec.at("taskRef"))
	c.local("ServiceAccount", cmp.Or(spec.at("taskRunTemplate").text("serviceAccountName"), spec.text("serviceAccountName")), false)
	spec.each("steps", func(step fields) { c.tektonRef("StepAction", step.at("ref")) })
	spec.each("workspaces", c.volume)
	for _, inner := range [...]string{"pipelineSpec", "taskSpec", "tasks", "finally", "taskRunSpecs"} {
		spec.each(inner, c.tekton)
	}
}

func (c *collector) tektonRef(kind string, ref fields) {
	// A resolver or a bundle fetches from elsewhere, and $(...) is filled in later.
	if ref.text("resolver") != "" || ref.text("bundle") != "" || strings.Contains(ref.text("name"), "$(") {
		return
	}
	to := Ref{tektonGroup, cmp.Or(ref.text("kind"), kind), c.namespace, ref.text("name")}
	if version := ref.text("apiVersion"); version != "" {
		to.Group = groupIn(version)
	}
	if to.Kind == "ClusterTask" {
		to.Namespace = ""
	}
	c.add(Reference{Ref: to})
}

func groupOf(obj *unstructured.Unstructured) string { return groupIn(obj.GetAPIVersion()) }

func groupIn(apiVersion string) string {
	if group, _, ok := strings.Cut(apiVersion, "/"); ok {
		return group
	}
	return ""
}
