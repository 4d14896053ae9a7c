package inquiry

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"berth.dev/berth/apply/internal/kinds"
	"berth.dev/berth/health"
	"berth.dev/berth/internal/fieldset"
	"berth.dev/berth/internal/gate"
	"berth.dev/berth/internal/lists"
	"berth.dev/berth/internal/nearest"
	"berth.dev/berth/internal/poller"
	"berth.dev/berth/inventory/foreign"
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

// record returns Helm's own record of the release, or nil if there is none that can be read.
func (s *search) record() *foreign.HelmRelease {
	if s.records == nil {
		return nil
	}
	revisions := s.records.Lookup(poller.All(), nil).Objects
	if len(revisions) == 0 {
		return nil
	}
	record, _ := foreign.ReadHelm(revisions)
	return record
}

// recordedMembers returns what the marks on objects do not tell: the members that are gone or in
// other namespaces, and a row for the release itself if it is not there or not deployed.
func (q *inquiry) recordedMembers(s *search, marked []*unstructured.Unstructured) []*member {
	ref, record := object.Ref{Kind: "Release", Namespace: s.namespace, Name: s.release}, s.record()
	if record == nil || record.Status == "uninstalled" {
		if releases := lists.Map(marked, s.releaseOf); !slices.Contains(releases, s.release) {
			return []*member{decided(ref, "", health.Pending, gate.ReasonNotThere, "no object belongs to that Helm release"+nearest.Hint(s.release, releases))}
		}
		return nil
	}
	var members []*member
	if record.Status != "deployed" {
		m := decided(ref, "", health.Pending, "ReleaseNotDeployed", fmt.Sprintf("Helm has recorded revision %d as %s", record.Revision, record.Status))
		if record.Status == "failed" {
			m.row.Verdict.State = health.Failed
		}
		m.row.Verdict.Next, members = []string{"helm", "-n", s.namespace, "history", s.release}, append(members, m)
	}
	found := map[object.Ref]bool{}
	for _, obj := range marked {
		found[object.RefOf(obj)] = s.releaseOf(obj) == s.release
	}
	for _, recorded := range record.Members {
		resource, served := q.config.Gate.APIs.Any(recorded.GroupKind(), "v1")
		if !resource.Namespaced {
			recorded.Namespace = ""
		}
		// A Job's TTL may have removed it.
		if served && !found[recorded.Ref] && recorded.GroupKind() != kinds.Job {
			m := newMember(resource, recorded.Namespace, recorded.Name, q.stream(resource, recorded.Namespace, ""))
			m.target.Awaited, members = q.config.Gate.Waits, append(members, m)
		}
	}
	return members
}
