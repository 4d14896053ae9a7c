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
	// OpenReport means a status subresource whose fields are not declared.
	OpenReport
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
	for name := range status.child("properties") {
		key := fold(name)
		if key == "conditions" || key == "readyreplicas" || key == "availablereplicas" || r.words.Phase[key] || r.words.Flag[key] {
			return DeclaredReport
		}
	}
	isOpen := status.text(open) == "true" || (status == nil && root.text(open) == "true")
	switch {
	case isOpen && version.child("subresources")["status"] != nil:
		return OpenReport
	case status == nil, !isOpen && len(status.child("properties")) == 0:
		return NoReport
	}
	return MaybeReport
}
