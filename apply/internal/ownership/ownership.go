// Package ownership says which instance an object belongs to, and whose fields berth may take.
package ownership

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"

	"berth.dev/berth/apply/internal/kinds"
	"berth.dev/berth/internal/fieldset"
	"berth.dev/berth/internal/lists"
)

// The names under which berth writes and labels objects.
const (
	FieldManager   = "berth"
	InstanceLabel  = "berth.dev/instance"
	NamespaceLabel = "berth.dev/namespace"
	// CreatedByLabel marks a Namespace that berth created for an inventory.
	CreatedByLabel = "app.kubernetes.io/created-by"
)

// Instance identifies an instance. The zero value is none.
type Instance struct{ Name, Namespace string }

// Of returns the instance that an object's labels name.
func Of(obj *unstructured.Unstructured) Instance {
	return Instance{Name: label(obj, InstanceLabel), Namespace: label(obj, NamespaceLabel)}
}

// IsUnlabelled reports whether an object belongs to no instance.
func IsUnlabelled(obj *unstructured.Unstructured) bool { return label(obj, InstanceLabel) == "" }

func label(obj *unstructured.Unstructured, key string) string {
	return fieldset.Text(obj, "metadata", "labels", key)
}

func (i Instance) String() string { return "the instance " + i.Name + " in namespace " + i.Namespace }

// Owns reports whether an object carries the instance's labels.
func (i Instance) Owns(obj *unstructured.Unstructured) bool { return Of(obj) == i }

// Labels returns a copy of others with the instance's labels added.
func (i Instance) Labels(others map[string]string) map[string]string {
	all := map[string]string{}
	maps.Copy(all, others)
	all[InstanceLabel], all[NamespaceLabel] = i.Name, i.Namespace
	return all
}

// Check returns an error unless the names can be an instance's.
func (i Instance) Check() error {
	for _, named := range [][2]string{{"instance name", i.Name}, {"namespace", i.Namespace}} {
		if len(validation.IsDNS1123Label(named[1])) > 0 {
			return fmt.Errorf("%q is no valid %s: use up to 63 of a-z, 0-9 and \"-\", with no \"-\" at either end", named[1], named[0])
		}
	}
	return nil
}

// Selector selects the objects of the named instances, or of all if none is named.
func Selector(names ...string) string {
	if len(names) == 0 {
		return InstanceLabel
	}
	return fmt.Sprintf("%s in (%s)", InstanceLabel, strings.Join(slices.Compact(slices.Sorted(slices.Values(names))), ","))
}

// IsInventoryNamespace reports whether obj is a Namespace that berth created for
// an inventory, which an instance may adopt without being told to.
func IsInventoryNamespace(obj *unstructured.Unstructured) bool {
	return obj.GetKind() == kinds.Namespace.Kind && label(obj, CreatedByLabel) == FieldManager && IsUnlabelled(obj)
}

// HandoverManager holds a replica count between berth and an HPA.
const HandoverManager = "berth-handover"

var (
	// deployTools are named exactly: kubectl-rollout's restart annotation must
	// stay in an adoption, or the pods restart.
	deployTools = []string{
		"helm", "kapp", "timoni", "before-first-apply",
		"kubectl", "kubectl-client-side-apply", "kubectl-create", "kubectl-replace", "kubectl-last-applied",
	}
	interactiveTools = []string{"oc", "k9s", "curl", "Mozilla", "dashboard", "headlamp", "node-fetch", "Lens", "GoogleCloudConsole"}
)

// windowsSuffix is part of a manager's name when the server derives that from the program's.
const windowsSuffix = ".exe"

// DeployTools returns the field managers whose fields become berth's in an adoption.
func DeployTools() []string {
	return append(lists.Map(deployTools, func(tool string) string { return tool + windowsSuffix }), deployTools...)
}

// IsController reports whether a manager would take a field back. People and
// deploy tools write once, so berth takes their fields unasked.
func IsController(manager string) bool {
	manager = strings.TrimSuffix(manager, windowsSuffix)
	return !strings.HasPrefix(manager, "kubectl") && !strings.HasPrefix(manager, FieldManager) &&
		!slices.Contains(deployTools, manager) && !slices.Contains(interactiveTools, manager)
}

// IsAutoscaler reports whether a manager sets replica counts for HPAs or KEDA.
func IsAutoscaler(manager string) bool {
	return manager == "kube-controller-manager" || manager == "keda"
}
