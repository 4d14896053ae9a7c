package apply

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"berth.dev/berth/internal/fieldset"
	"berth.dev/berth/inventory/foreign"
	"berth.dev/berth/object"
)

const kappNonce = "kapp.k14s.io/nonce"

// keepKappLabels copies the labels that kapp injected from the live workload to
// the desired one. A selector cannot be changed and a changed template restarts
// the pods, so they stay for as long as the object does.
func (it *item) keepKappLabels() {
	if it.live == nil || layerOf(it.ref.GroupKind()) != workloadLayer {
		return
	}
	// Each place is a parent that the input must have, and the labels below it.
	places := [][2]fieldset.Path{
		{{"spec", "selector"}, {"matchLabels"}},
		{{"spec", "template"}, {"metadata", "labels"}},
		{{"spec", "jobTemplate", "spec", "template"}, {"metadata", "labels"}},
	}
	claims, _ := (fieldset.Path{"spec", "volumeClaimTemplates"}).Get(it.live.Object)
	list, _ := claims.([]any)
	for i := range list {
		places = append(places, [2]fieldset.Path{{"spec", "volumeClaimTemplates", strconv.Itoa(i)}, {"metadata", "labels"}})
	}
	original := it.desired.Unstructured
	for _, place := range places {
		for _, key := range []string{foreign.KappAppLabel, foreign.KappAssociationLabel} {
			value, injected := slices.Concat(place[0], place[1], fieldset.Path{key}).Get(it.live.Object)
			if !injected {
				continue
			}
			if it.desired.Unstructured == original {
				it.desired.Unstructured = original.DeepCopy()
			}
			parent, _ := place[0].Get(it.desired.Object)
			if fields, ok := parent.(map[string]any); ok {
				// It fails only on a malformed manifest, which the dry run explains.
				_ = unstructured.SetNestedField(fields, value, append(slices.Clone(place[1]), key)...)
			}
		}
	}
	it.body = it.desired.Unstructured
}

// stampNonce fills in the annotation by which kapp's users force a change on every run.
func stampNonce(obj object.Object) {
	if annotations := obj.GetAnnotations(); annotations != nil {
		if _, ok := annotations[kappNonce]; ok {
			annotations[kappNonce] = strconv.FormatInt(time.Now().UnixNano(), 10)
			obj.SetAnnotations(annotations)
		}
	}
}

// isKappConfig reports whether a document holds kapp's settings and is no object.
func isKappConfig(obj *unstructured.Unstructured) bool {
	return obj.GetKind() == "Config" && obj.GroupVersionKind().Group == "kapp.k14s.io"
}

func checkKappConfig(config *unstructured.Unstructured, origin object.Origin) error {
	harmless := []string{"apiVersion", "kind", "metadata", "minimumRequiredVersion", "diffMaskRules", "preflightRules", "diffAgainstLastAppliedFieldExclusionRules"}
	settings := slices.DeleteFunc(slices.Sorted(maps.Keys(config.Object)), func(key string) bool { return slices.Contains(harmless, key) })
	if len(settings) == 0 {
		return nil
	}
	return &object.InputError{Origin: origin, Err: fmt.Errorf(
		"berth cannot honour kapp's %s; remove the Config, and use berth.dev/ignore for rebase rules and --health-rules for wait rules", strings.Join(settings, ", "))}
}

// checkKappConfigMap checks the Config that kapp would read from a ConfigMap.
func checkKappConfigMap(obj object.Object) error {
	if _, labelled := (fieldset.Path{"metadata", "labels", "kapp.k14s.io/config"}).Get(obj.Object); !labelled || obj.GetKind() != configMapKind.Kind {
		return nil
	}
	var config unstructured.Unstructured
	if err := yaml.Unmarshal([]byte(text(obj.Unstructured, "data", "config.yml")), &config.Object); err != nil {
		return refuse(obj, "config.yml holds no Config of kapp: %w", err)
	}
	return checkKappConfig(&config, obj.OriginOf("data", "config.yml"))
}
