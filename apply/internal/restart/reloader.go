package restart

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"berth.dev/berth/internal/lists"
)

// LeftToReloader reports whether Stakater's Reloader is told to roll a workload when a
// source is updated. It follows ShouldReload in https://github.com/stakater/Reloader.
func LeftToReloader(workload, source *unstructured.Unstructured) bool {
	const domain = "reloader.stakater.com/"
	kind, name := strings.ToLower(source.GetKind()), source.GetName()
	auto, kindAuto, named, search := domain+"auto", kind+"."+domain+"auto", kind+"."+domain+"reload", domain+"search"
	annotations := workload.GetAnnotations()
	items := func(key string) []string { return lists.Map(strings.Split(annotations[key], ","), strings.TrimSpace) }
	if source.GetAnnotations()[domain+"ignore"] == "true" || slices.Contains(items(kind+"s.exclude."+domain+"reload"), name) {
		return false
	}
	if !slices.ContainsFunc([]string{auto, kindAuto, named, search}, func(key string) bool { _, has := annotations[key]; return has }) {
		annotations, _, _ = unstructured.NestedStringMap(workload.Object, "spec", "template", "metadata", "annotations")
	}
	isOn := func(key string) bool { on, _ := strconv.ParseBool(annotations[key]); return on }
	matches := func(pattern string) bool { found, _ := regexp.MatchString("^"+pattern+"$", name); return found }
	return isOn(auto) || isOn(kindAuto) || slices.ContainsFunc(items(named), matches) ||
		annotations[search] == "true" && source.GetAnnotations()[domain+"match"] == "true"
}
