package health

import (
	"slices"
	"strings"

	"berth.dev/berth/object"
)

func kubectlCommand(namespace string, words ...string) []string {
	if namespace == "" {
		return slices.Concat([]string{"kubectl"}, words)
	}
	return slices.Concat([]string{"kubectl", "-n", namespace}, words)
}

func describeCommand(ref object.Ref) []string {
	return kubectlCommand(ref.Namespace, "describe", resourceWord(ref), ref.Name)
}

// resourceWord names a kind to kubectl, with the group where it may be ambiguous.
func resourceWord(ref object.Ref) string {
	if isKubernetesGroup(ref.Group) {
		return strings.ToLower(ref.Kind)
	}
	return strings.ToLower(ref.Kind) + "." + ref.Group
}
