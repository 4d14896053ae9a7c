package compare

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"berth.dev/berth/apply/internal/kinds"
	"berth.dev/berth/apply/internal/ownership"
	"berth.dev/berth/health"
	"berth.dev/berth/internal/fieldset"
)

// ReasonDiffers is the reason of an object that does not hold what the files say.
const ReasonDiffers = "Differs"

// Verdict is pending while the live object differs from the file, unverified if a
// variable leaves that open, and otherwise ready.
func (f *File) Verdict(live *unstructured.Unstructured, cluster health.Cluster) health.Verdict {
	outcome := f.With(live)
	differences := slices.DeleteFunc(outcome.Differences, func(d Difference) bool { return d.Field == "spec.replicas" && isAutoscaled(live, cluster) })
	switch {
	case len(differences) > 0:
		// Labels and annotations mostly follow from a change, such as a new version, that the spec shows better.
		first := differences[max(0, slices.IndexFunc(differences, func(d Difference) bool { return !slices.Contains(d.Path, "metadata") }))]
		return health.Verdict{State: health.Pending, Reason: ReasonDiffers, Message: first.Field + " " + first.Detail + furtherFields(len(differences)-1)}
	case len(outcome.Variables) > 0:
		return health.Verdict{
			State: health.Unverified, Reason: "Variable",
			Message: outcome.Variables[0] + " has a ${variable} in the files, so it cannot be compared" + furtherFields(len(outcome.Variables)-1),
		}
	}
	return health.Verdict{State: health.Ready}
}

func furtherFields(n int) string {
	if n == 0 {
		return ""
	}
	return strings.Replace(fmt.Sprintf(" (and %d more fields)", n), " 1 more fields", " 1 more field", 1)
}

func isAutoscaled(live *unstructured.Unstructured, cluster health.Cluster) bool {
	if ownership.WasScaledByController(live) {
		return true
	}
	// An autoscaler leaves alone what somebody else has scaled to zero.
	if replicas, _, _ := unstructured.NestedInt64(live.Object, "spec", "replicas"); replicas == 0 {
		return false
	}
	autoscalers, _ := cluster.List(kinds.HPA, live.GetNamespace())
	return slices.ContainsFunc(autoscalers, func(hpa *unstructured.Unstructured) bool {
		kind := cmp.Or(fieldset.Text(hpa, "spec", "scaleTargetRef", "kind"), kinds.Deployment.Kind)
		return kind == live.GetKind() && fieldset.Text(hpa, "spec", "scaleTargetRef", "name") == live.GetName()
	})
}
