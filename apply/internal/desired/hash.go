package desired

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"berth.dev/berth/apply/internal/kinds"
	"berth.dev/berth/internal/fieldset"
	"berth.dev/berth/object"
)

func hash(obj *unstructured.Unstructured) (string, error) {
	sum := sha256.New()
	err := json.NewEncoder(sum).Encode(obj.Object)
	return fieldset.Short(sum), err
}

// digest sums up the input. Where manifests were read from, and in what order,
// is left out: it differs from one checkout to the next.
func digest(instance object.Instance, objs []*Object) string {
	source := instance.Source
	if source.Digest == "" || source.Kind != object.Module {
		source.Location = ""
	}
	lines := make([]string, 0, len(objs))
	for _, o := range objs {
		lines = append(lines, fmt.Sprint(o.Hash, o.Set))
		if o.Policy.Hook.Straddles && kinds.RunsToEnd(o.Kind()) {
			// Format 1 counts such a hook a second time, under its name as a post hook.
			post := asPostHook(o.Unstructured)
			if o.Generated {
				post.SetName("")
			}
			second, _ := hash(post)
			lines = append(lines, fmt.Sprint(second, o.Set))
		}
	}
	for _, rules := range instance.HealthRules {
		lines = append(lines, rules.CUE)
	}
	if len(instance.ChartState) > 0 {
		// The next render depends on it, so a change must be stored even if no object shows it.
		lines = append(lines, string(instance.ChartState))
	}
	slices.Sort(lines)
	sum := sha256.New()
	// Strings always encode.
	_ = json.NewEncoder(sum).Encode(append(lines, instance.Bundle, instance.Values, source.Location, source.Module, source.Version, source.Digest))
	return fieldset.Short(sum)
}
