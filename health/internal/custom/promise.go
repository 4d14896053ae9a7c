package custom

import "k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

// Promise is what a CustomResourceDefinition says about the status to come.
type Promise int

// The promises.
const (
	// NoReport means that the schema has no room for a word about health.
	NoReport Promise = iota
	// MaybeReport means that it has room, but no sign that it is used.
	MaybeReport
	// OpenReport means a status subresource that is written in no known form.
	OpenReport
	// GatewayReport means that gateways report, as they do on a route.
	GatewayReport
	// DeclaredReport means that it declares conditions, a phase or the like.
	DeclaredReport
)

// PromiseOf reads one version of a CustomResourceDefinition.
func (r *Reader) PromiseOf(crd *unstructured.Unstructured, version string) Promise {
	for _, served := range objects(fields(crd.Object).child("spec")["versions"]) {
		if served.text("name") == version {
			return r.promiseOf(served)
		}
	}
	return MaybeReport
}

func (r *Reader) promiseOf(version fields) Promise {
	const open = "x-kubernetes-preserve-unknown-fields"
	root := version.child("schema").child("openAPIV3Schema")
	status := root.child("properties").child("status")
	declared, written := status.child("properties"), false
	for name := range declared {
		written = written || name == "observedGeneration" || r.words.Phase[last(split(name))]
		key := fold(name)
		if key == "conditions" || key == "readyreplicas" || key == "availablereplicas" || r.words.Phase[key] || r.words.Flag[key] {
			return DeclaredReport
		}
	}
	isOpen := status.text(open) == "true" || (status == nil && root.text(open) == "true")
	switch {
	case declared["ancestors"] != nil, declared["parents"] != nil:
		return GatewayReport
	case (isOpen || written) && version.child("subresources")["status"] != nil:
		return OpenReport
	case status == nil, !isOpen && len(declared) == 0:
		return NoReport
	}
	return MaybeReport
}
