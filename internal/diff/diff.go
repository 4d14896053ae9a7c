// Package diff shows how an object changes, without what the server keeps for
// itself and without the values of Secrets or of fields named like credentials.
package diff

import (
	"reflect"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"berth.dev/berth/internal/redact"
)

// Objects returns the hunks of a unified diff of two objects as YAML, and
// whether the change makes a controller replace running pods. Before is nil for
// an object that is created, after for one that is pruned. Neither is modified.
func Objects(before, after *unstructured.Unstructured) (unified string, restartsPods bool) {
	from, to := shown(before, after)
	unified = udiff.Unified("before", "after", toYAML(from), toYAML(to))
	return strings.TrimPrefix(unified, "--- before\n+++ after\n"), restarts(before, after)
}

// shown returns what the two sides of a diff show.
func shown(before, after *unstructured.Unstructured) (from, to map[string]any) {
	// The live Secret may hold old values that nothing else in the run knows.
	secrets := redact.New()
	secrets.AddSecret(before)
	secrets.AddSecret(after)

	from, to = cleanCopy(before, secrets), cleanCopy(after, secrets)
	maskPairs(sensitiveFields(from), sensitiveFields(to))
	return from, to
}

// cleanCopy returns the copy of obj that one side of the diff shows.
func cleanCopy(obj *unstructured.Unstructured, secrets *redact.Redactor) map[string]any {
	if obj == nil {
		return nil
	}
	clean := obj.DeepCopy()
	removeNoise(clean.Object)
	secrets.MaskAnnotations(clean)
	if redact.IsSecret(obj) {
		data := map[string]any{}
		for key, value := range redact.ByKey(obj) {
			data[key] = value
		}
		delete(clean.Object, "stringData")
		clean.Object["data"] = data
		removeIfEmpty(clean.Object, "data")
	}
	return clean.Object
}

// removeNoise drops what the server, its controllers and berth set by themselves.
func removeNoise(obj map[string]any) {
	delete(obj, "status")
	metadata, _ := obj["metadata"].(map[string]any)
	for _, path := range [][]string{
		{"creationTimestamp"}, {"generation"}, {"managedFields"}, {"resourceVersion"}, {"selfLink"}, {"uid"},
		{"labels", "berth.dev/instance"}, {"labels", "berth.dev/namespace"},
		{"annotations", "deployment.kubernetes.io/revision"}, {"annotations", "deprecated.daemonset.template.generation"},
	} {
		unstructured.RemoveNestedField(metadata, path...)
		removeIfEmpty(metadata, path[0])
	}
}

func removeIfEmpty(parent map[string]any, field string) {
	if children, _ := parent[field].(map[string]any); len(children) == 0 {
		delete(parent, field)
	}
}

func toYAML(obj map[string]any) string {
	if obj == nil {
		return ""
	}
	var text strings.Builder
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	encoder.CompactSeqIndent()
	// DeepCopy has accepted obj, so it holds JSON values only and always encodes.
	_ = encoder.Encode(obj)
	_ = encoder.Close()
	return text.String()
}

// restarts reports whether a workload's controller will roll out a new pod
// template over pods that exist.
func restarts(before, after *unstructured.Unstructured) bool {
	if before == nil || after == nil {
		return false
	}
	switch after.GroupVersionKind().GroupKind().String() {
	case "Deployment.apps", "StatefulSet.apps", "DaemonSet.apps", "Rollout.argoproj.io":
	default:
		return false
	}
	idle := spec(before, "replicas") == int64(0) || spec(after, "replicas") == int64(0)
	return ReplacesPods(after) && !idle && !reflect.DeepEqual(spec(before, "template"), spec(after, "template"))
}

// ReplacesPods reports whether a workload's controller acts on a new pod template by itself.
func ReplacesPods(workload *unstructured.Unstructured) bool {
	return spec(workload, "paused") != true && spec(workload, "updateStrategy", "type") != "OnDelete"
}

func spec(obj *unstructured.Unstructured, path ...string) any {
	value, _, _ := unstructured.NestedFieldNoCopy(obj.Object, append([]string{"spec"}, path...)...)
	return value
}
