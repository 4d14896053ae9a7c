package inquiry

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"berth.dev/berth/health"
	"berth.dev/berth/internal/fieldset"
	"berth.dev/berth/internal/gate"
	"berth.dev/berth/internal/lists"
	"berth.dev/berth/internal/nearest"
	"berth.dev/berth/internal/poller"
	"berth.dev/berth/object"
)

// helmSelector is the label that Helm gives every member of a release, whatever the chart says.
const helmSelector = "app.kubernetes.io/managed-by=Helm"

// releaseOf returns the release, of those in the search's namespace, whose marks an object bears.
func (s *search) releaseOf(obj *unstructured.Unstructured) string {
	if s.namespace != "" && fieldset.Text(obj, "metadata", "annotations", "meta.helm.sh/release-namespace") != s.namespace {
		return ""
	}
	return fieldset.Text(obj, "metadata", "annotations", "meta.helm.sh/release-name")
}

// releaseState returns a row for the release itself, if it is not there or Helm's record says that it is not deployed.
func (s *search) releaseState(marked []*unstructured.Unstructured) []*member {
	ref := object.Ref{Kind: "Release", Namespace: s.namespace, Name: s.release}
	var status string
	latest := 0
	for _, record := range s.records.Lookup(poller.All(), nil).Objects {
		labels := record.GetLabels()
		if version, _ := strconv.Atoi(labels["version"]); labels["name"] == s.release && version > latest {
			latest, status, ref.Namespace = version, labels["status"], record.GetNamespace()
		}
	}
	var m *member
	switch releases := lists.Map(marked, s.releaseOf); {
	case status == "failed":
		m = decided(ref, "", health.Failed, "ReleaseFailed", fmt.Sprintf("Helm has recorded revision %d as failed", latest))
	case strings.HasPrefix(status, "pending") || status == "uninstalling":
		m = decided(ref, "", health.Pending, "ReleasePending", fmt.Sprintf("Helm has recorded revision %d as %s: a run is under way, or was cut off", latest, status))
	case !slices.Contains(releases, s.release):
		return []*member{decided(ref, "", health.Pending, gate.ReasonNotThere, "no object belongs to that Helm release"+nearest.Hint(s.release, releases))}
	default:
		return nil
	}
	m.row.Verdict.Next = []string{"helm", "-n", ref.Namespace, "history", s.release}
	return []*member{m}
}
