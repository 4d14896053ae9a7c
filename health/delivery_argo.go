package health

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"berth.dev/berth/object"
)

type argoSource struct {
	RepoURL        string `json:"repoURL"`
	TargetRevision string `json:"targetRevision"`
	Path           string `json:"path"`
	Chart          string `json:"chart"`
}

// argoSources and argoRevisions have a field for an Application with one source, and one for several.
type argoSources struct {
	Source  argoSource   `json:"source"`
	Sources []argoSource `json:"sources"`
}

func (a argoSources) all() []argoSource {
	if len(a.Sources) > 0 || a.Source.RepoURL == "" {
		return a.Sources
	}
	return []argoSource{a.Source}
}

type argoRevisions struct {
	Revision  string   `json:"revision"`
	Revisions []string `json:"revisions"`
}

func (a argoRevisions) all() []string { return append([]string{a.Revision}, a.Revisions...) }

// readApplication takes status.sync.revision for applied only if the Application is synced: it is
// the revision that the cluster was last compared with.
func readApplication(obj *unstructured.Unstructured, _ Situation) delivery {
	ref := object.RefOf(obj)
	sources, compared := decodeAt[argoSources](obj, "spec").all(), decodeAt[argoSources](obj, "status", "sync", "comparedTo").all()
	d := delivery{attempted: decodeAt[argoRevisions](obj, "status", "sync").all()}
	outdated := len(sources) > 0 && len(compared) > 0 && !slices.Equal(sources, compared)
	for _, source := range sources {
		repository := strings.TrimSuffix(strings.TrimSuffix(strings.ToLower(source.RepoURL), "/"), ".git")
		d.origins = append(d.origins, fmt.Sprintln(repository, cmp.Or(source.TargetRevision, "HEAD"), source.Chart))
	}
	phase, lastSync := stringOf(obj, "status", "operationState", "phase"), decodeAt[argoRevisions](obj, "status", "operationState", "syncResult").all()
	_, requested := valueAt[map[string]any](obj, "operation")
	synced := stringOf(obj, "status", "sync", "status") == "Synced"
	if d.written = synced && !requested && !outdated; synced {
		d.applied = slices.Clone(d.attempted)
	} else if phase == "Succeeded" {
		d.applied = slices.Clone(lastSync)
	}

	for _, item := range objectsAt(obj, "status", "conditions") {
		if c := decodeAt[kubeCondition](item); strings.HasSuffix(c.Type, "Error") && !outdated {
			c.Reason = c.Type
			d.problems = append(d.problems, conditionFinding(ref, c))
		}
	}
	if (phase == "Failed" || phase == "Error") && !requested && !outdated && len(d.problems) == 0 && slices.Equal(lastSync, d.attempted) {
		operation := decodeAt[struct {
			Message    string      `json:"message"`
			FinishedAt metav1.Time `json:"finishedAt"`
		}](obj, "status", "operationState")
		d.problems = []finding{conditionFinding(ref, kubeCondition{Reason: "SyncFailed", Message: operation.Message, Transition: operation.FinishedAt})}
	}
	if stringOf(obj, "status", "sync", "status") == "OutOfSync" && !requested && !syncsAutomatically(obj) {
		f := findingAt(ref, transient, "Suspended", "automated sync is off, so it stays out of sync until someone syncs it")
		f.next = []string{"argocd", "app", "sync", ref.Namespace + "/" + ref.Name}
		d.problems = append(d.problems, f)
	}
	d.members = applicationMembers(obj)
	return d
}

func syncsAutomatically(application *unstructured.Unstructured) bool {
	automated, has := valueAt[map[string]any](application, "spec", "syncPolicy", "automated")
	return has && automated["enabled"] != false
}

func applicationMembers(application *unstructured.Unstructured) []object.Ref {
	if stringOf(application, "spec", "destination", "server") != "https://kubernetes.default.svc" && stringOf(application, "spec", "destination", "name") != "in-cluster" {
		return nil
	}
	var members []object.Ref
	for _, resource := range objectsAt(application, "status", "resources") {
		if resource.Object["hook"] != true && resource.Object["requiresPruning"] != true {
			members = append(members, decodeAt[object.Ref](resource))
		}
	}
	return members
}
