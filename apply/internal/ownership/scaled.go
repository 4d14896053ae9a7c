package ownership

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"berth.dev/berth/internal/fieldset"
)

// WasScaledByController reports whether an autoscaler, and not a person, has set an object's replicas.
func WasScaledByController(live *unstructured.Unstructured) bool {
	return slices.ContainsFunc(slices.Collect(fieldset.Writes(live)), func(w fieldset.Write) bool {
		return w.Subresource == "scale" && IsController(w.Manager)
	})
}
