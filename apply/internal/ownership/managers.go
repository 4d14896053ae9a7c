package ownership

import (
	"slices"
	"strings"

	"berth.dev/berth/internal/lists"
)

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
