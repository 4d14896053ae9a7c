package adopt

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"berth.dev/berth/apply/internal/kinds"
	"berth.dev/berth/internal/fieldset"
)

// Merged returns the live object with a body in the place of the old tool's fields.
// It stands in for a dry run of the apply where the two cannot be in one object,
// such as a variable's value and its valueFrom.
func (a Object) Merged(body *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	rest, err := a.transfer().Preview(a.Live)
	if err != nil {
		return nil, err
	}
	merged := &unstructured.Unstructured{Object: fieldset.Overlay(rest.Object, body.Object)}
	if !kinds.IsCustom(a.Desired.Kind()) {
		// Its status may have moved on. Only a custom resource must name its version.
		merged.SetResourceVersion("")
	}
	return merged, nil
}
