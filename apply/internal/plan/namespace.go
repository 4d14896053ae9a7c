package plan

import (
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"berth.dev/berth/apply/internal/kinds"
	"berth.dev/berth/apply/internal/ownership"
	"berth.dev/berth/apply/internal/snapshot"
	"berth.dev/berth/internal/discovery"
)

// OwnNamespace returns the write that makes room for the inventory, or nil if the
// namespace exists. It is no member of the instance unless the input has it too.
func (p *Plan) OwnNamespace() *snapshot.DryRun {
	ref := kinds.NamespaceRef(p.Desired.Owner.Namespace)
	if !p.NewNamespaces[ref.Name] {
		return nil
	}
	request := &snapshot.DryRun{Verb: snapshot.Create, Resource: discovery.Namespaces, Body: &unstructured.Unstructured{}}
	if node := p.Graph.ByRef[ref]; node != nil {
		// A policy may demand the labels that the input gives it.
		request.Verb, request.Body = snapshot.Apply, node.Object.Unstructured
		return request
	}
	request.Body.SetGroupVersionKind(request.Resource.GroupVersionKind)
	request.Body.SetName(ref.Name)
	request.Body.SetLabels(map[string]string{ownership.CreatedByLabel: ownership.FieldManager})
	return request
}

// ExplainOwnNamespace returns what to make of the server's answer to [Plan.OwnNamespace].
func (p *Plan) ExplainOwnNamespace(err error) error {
	if err == nil || apierrors.IsAlreadyExists(err) {
		return nil
	}
	return fmt.Errorf("creating the namespace %s: %w", p.Desired.Owner.Namespace, err)
}
