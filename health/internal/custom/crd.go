package custom

import "k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

// StatusSchema is what a CRD's schema declares about the status.
type StatusSchema int

// The kinds of status schema.
const (
	// NoStatusField means that the schema allows no status, or only an empty one.
	NoStatusField StatusSchema = iota
	// OtherStatus means a status with no field that is known to be about health.
	OtherStatus
	// OpenStatus means a status subresource with free-form or unknown fields.
	OpenStatus
	// GatewayStatus means that gateways report, as they do on a route.
	GatewayStatus
	// HealthStatus means that it declares conditions, a phase or the like.
	HealthStatus
)

// StatusSchemaOf reads one version of a CustomResourceDefinition.
func (r *Reader) StatusSchemaOf(crd *unstructured.Unstructured, version string) StatusSchema {
	for _, served := range objects(fields(crd.Object).child("spec")["versions"]) {
		if served.text("name") == version {
			return r.statusSchemaOf(served)
		}
	}
	return OtherStatus
}

func (r *Reader) statusSchemaOf(version fields) StatusSchema {
	const open = "x-kubernetes-preserve-unknown-fields"
	root := version.child("schema").child("openAPIV3Schema")
	status := root.child("properties").child("status")
	declared, written := status.child("properties"), false
	for name := range declared {
		written = written || name == "observedGeneration" || r.words.Phase[last(split(name))]
		key := fold(name)
		if key == "conditions" || key == "readyreplicas" || key == "availablereplicas" || r.words.Phase[key] || r.words.Flag[key] {
			return HealthStatus
		}
	}
	isOpen := status.text(open) == "true" || (status == nil && root.text(open) == "true")
	switch {
	case declared["ancestors"] != nil, declared["parents"] != nil:
		return GatewayStatus
	case (isOpen || written) && version.child("subresources")["status"] != nil:
		return OpenStatus
	case status == nil, !isOpen && len(declared) == 0:
		return NoStatusField
	}
	return OtherStatus
}
