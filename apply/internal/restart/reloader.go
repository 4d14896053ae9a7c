package restart

import (
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
)

// LeftToReloader reports whether Stakater's Reloader is told to roll a workload when a source changes.
func LeftToReloader(workload, source *unstructured.Unstructured) bool {
	const suffix = "reloader.stakater.com/"
	// Reloader looks at the pod template if the workload itself says nothing.
	marks, _, _ := unstructured.NestedStringMap(workload.Object, "spec", "template", "metadata", "annotations")
	marks = labels.Merge(marks, workload.GetAnnotations())
	kind, own := strings.ToLower(source.GetKind()), source.GetAnnotations()
	names := func(key string) bool {
		return slices.ContainsFunc(strings.Split(marks[key], ","), func(pattern string) bool {
			matches, _ := regexp.MatchString("^"+strings.TrimSpace(pattern)+"$", source.GetName())
			return matches
		})
	}
	if own[suffix+"ignore"] == "true" || names(kind+"s.exclude."+suffix+"reload") {
		return false
	}
	return marks[suffix+"auto"] == "true" || marks[kind+"."+suffix+"auto"] == "true" || names(kind+"."+suffix+"reload") ||
		marks[suffix+"search"] == "true" && own[suffix+"match"] == "true"
}
