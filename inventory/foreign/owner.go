package foreign

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Tool is another deploy tool, by the name its users know.
type Tool string

// The tools whose marks berth knows.
const (
	Timoni   Tool = "timoni"
	Helm     Tool = "Helm"
	Kapp     Tool = "kapp"
	Kubectl  Tool = "kubectl"
	ApplySet Tool = "kubectl ApplySet"
	Flux     Tool = "Flux"
	ArgoCD   Tool = "Argo CD"
)

// Reconciles reports whether the tool is a controller, which takes its objects
// back unasked until it is suspended.
func (t Tool) Reconciles() bool { return t == Flux || t == ArgoCD }

// App is one app of a tool, as the marks on its objects name it.
type App struct {
	Tool Tool
	// Name is the app's name; for kapp the value of its label, for an ApplySet
	// its id, and for kubectl empty.
	Name string
	// Namespace is where the tool keeps its record, if the marks say.
	Namespace string
}

// String names the app for people.
func (a App) String() string {
	name := a.Name
	if a.Namespace != "" {
		name = a.Namespace + "/" + name
	}
	switch {
	case name == "":
		return string(a.Tool)
	case a.Tool == Timoni:
		return fmt.Sprintf("timoni instance %q", name)
	case a.Tool == Helm:
		return fmt.Sprintf("Helm release %q", name)
	case a.Tool == Kapp:
		return fmt.Sprintf("kapp app labelled %q", name)
	case a.Tool == ArgoCD:
		return fmt.Sprintf("Argo CD application %q", name)
	}
	return fmt.Sprintf("%s %q", a.Tool, name)
}

// Owns reports whether a live object bears the app's marks.
func (a App) Owns(obj *unstructured.Unstructured) bool {
	owner, _ := OwnerOf(obj)
	return slices.Contains(owner.Apps, a)
}

// Owner says who holds a live object, and what a takeover must clear.
type Owner struct {
	// App is the one to name to the user: the first of Apps.
	App
	// Apps are all that have marked the object, the outermost first: Flux drives
	// Helm, and an ApplySet is applied by kubectl.
	Apps []App
	// Managers are the exact names of the field managers that those tools apply
	// under. Those of hand edits, such as kubectl-rollout, are not among them.
	Managers []string
	// Labels and Annotations are the keys of their marks in the object's own
	// metadata. With these gone, only Helm would still delete the object, for as
	// long as its record stays.
	Labels      []string
	Annotations []string
}

// OwnerOf reads a live object's marks. It reports false if no tool has left any.
func OwnerOf(obj *unstructured.Unstructured) (Owner, bool) {
	live := marked{Unstructured: obj, labels: obj.GetLabels(), annotations: obj.GetAnnotations(), managers: managersOf(obj)}
	// ReplicaSets and Endpoints inherit marks from their parents.
	if len(live.managers) == 1 && live.managers["kube-controller-manager"] {
		return Owner{}, false
	}
	var owner Owner
	for _, tool := range conventions() {
		app, ok := tool.claim(live)
		if !ok {
			continue
		}
		owner.Apps = append(owner.Apps, app)
		owner.Managers = append(owner.Managers, tool.managers...)
		owner.Labels = appendPresent(owner.Labels, tool.labels, live.labels)
		owner.Annotations = appendPresent(owner.Annotations, tool.annotations, live.annotations)
	}
	if len(owner.Apps) == 0 {
		return Owner{}, false
	}
	owner.App = owner.Apps[0]
	return owner, true
}

func appendPresent(found, keys []string, in map[string]string) []string {
	for _, key := range keys {
		if _, ok := in[key]; ok {
			found = append(found, key)
		}
	}
	return found
}

// marked is a live object with its metadata decoded once.
type marked struct {
	*unstructured.Unstructured

	labels, annotations map[string]string
	managers            map[string]bool
}

func managersOf(obj *unstructured.Unstructured) map[string]bool {
	managers := map[string]bool{}
	for _, entry := range obj.GetManagedFields() {
		if entry.Subresource == "" {
			managers[entry.Manager] = true
		}
	}
	return managers
}

func (m marked) managedBy(names []string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return m.managers[name] })
}

// convention is how one tool marks its objects.
type convention struct {
	claim                         func(marked) (App, bool)
	managers, labels, annotations []string
}

const (
	lastApplied    = "kubectl.kubernetes.io/last-applied-configuration"
	argoTrackingID = "argocd.argoproj.io/tracking-id"
)

// conventions lists the tools, those that drive others first.
func conventions() []convention {
	argo := []string{"argocd-controller", "argocd-application-controller"}
	kubectl := []string{"kubectl", "kubectl-client-side-apply", "kubectl-create", "kubectl-replace", "kubectl-last-applied"}
	return []convention{
		byLabels(Flux, "kustomize.toolkit.fluxcd.io/", "kustomize-controller"),
		byLabels(Flux, "helm.toolkit.fluxcd.io/", "helm-controller"),
		{
			claim:       func(m marked) (App, bool) { return claimOfArgo(m, m.managedBy(argo)) },
			managers:    argo,
			labels:      []string{"argocd.argoproj.io/instance"},
			annotations: []string{argoTrackingID, "argocd.argoproj.io/installation-id"},
		},
		byLabels(Timoni, "instance.timoni.sh/", "timoni"),
		{
			claim:       claimOfKapp,
			managers:    []string{"kapp"},
			labels:      []string{KappAppLabel, KappAssociationLabel},
			annotations: []string{kappIdentity, "kapp.k14s.io/original", "kapp.k14s.io/original-diff-md5"},
		},
		{
			// The label alone proves nothing: helm template prints it too.
			claim: func(m marked) (App, bool) {
				return named(Helm, m.annotations[helmName], m.annotations[helmNamespace])
			},
			managers:    []string{"helm"},
			labels:      []string{"app.kubernetes.io/managed-by"},
			annotations: []string{helmName, helmNamespace},
		},
		{
			claim:  func(m marked) (App, bool) { return named(ApplySet, m.labels[applySetPartOf], "") },
			labels: []string{applySetPartOf},
		},
		{
			claim: func(m marked) (App, bool) {
				return App{Tool: Kubectl}, m.annotations[lastApplied] != "" || m.managedBy(kubectl)
			},
			managers:    slices.Concat(kubectl, []string{"before-first-apply"}),
			annotations: []string{lastApplied},
		},
	}
}

func named(tool Tool, name, namespace string) (App, bool) {
	return App{Tool: tool, Name: name, Namespace: namespace}, name != ""
}

// byLabels is the convention of a name and a namespace label under one prefix.
func byLabels(tool Tool, prefix, manager string) convention {
	name, namespace := prefix+"name", prefix+"namespace"
	return convention{
		claim:    func(m marked) (App, bool) { return named(tool, m.labels[name], m.labels[namespace]) },
		managers: []string{manager},
		labels:   []string{name, namespace},
	}
}

// claimOfArgo reads "app:group/kind:namespace/name". An id that names another
// object was copied from it. The namespace is not compared, since Argo CD writes
// the application's for objects that have none.
func claimOfArgo(m marked, managed bool) (App, bool) {
	name, rest, _ := strings.Cut(m.annotations[argoTrackingID], ":")
	kind := m.GroupVersionKind()
	if strings.HasPrefix(rest, kind.Group+"/"+kind.Kind+":") && strings.HasSuffix(rest, "/"+m.GetName()) {
		return named(ArgoCD, name, "")
	}
	if name := m.labels["argocd.argoproj.io/instance"]; name != "" {
		return named(ArgoCD, name, "")
	}
	// Older releases track by a label that most charts set as well, so the field
	// manager must agree. Argo CD writes to its own kinds whoever deployed them.
	name = m.labels["app.kubernetes.io/instance"]
	return App{Tool: ArgoCD, Name: name}, name != "" && managed && kind.Group != "argoproj.io"
}
