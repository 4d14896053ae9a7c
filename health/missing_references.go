package health

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"berth.dev/berth/internal/nearest"
	"berth.dev/berth/object"
)

// missingReferences returns a finding for each object that obj needs and that
// is not in the cluster.
func missingReferences(obj *unstructured.Unstructured, since time.Time, s Situation) []finding {
	var found []finding
	seen := map[object.Ref]bool{}
	for _, ref := range object.References(obj) {
		if ref.Optional || seen[ref.Ref] || checkedAtAdmission(obj, ref.Ref) || s.Supplied != nil && s.Supplied(ref.Ref) {
			continue
		}
		seen[ref.Ref] = true
		// A CronJob has no pod yet whose mount would create the Secret.
		if f, missing := missingReference(ref.Ref, since, s); missing && (obj.GetKind() != "CronJob" || csiProducerOf(ref.Ref, obj, s) == "") {
			found = append(found, f)
		}
	}
	return awaitSecrets(obj, found, s)
}

// checkedAtAdmission is true for references that must exist for a pod to be created, and so need no
// request.
func checkedAtAdmission(obj *unstructured.Unstructured, ref object.Ref) bool {
	return obj.GetKind() == "Pod" && (ref.Kind == "ServiceAccount" || ref.Kind == "PriorityClass" || ref.Kind == "RuntimeClass")
}

func missingReference(ref object.Ref, since time.Time, s Situation) (finding, bool) {
	names, known := s.Cluster.Names(ref.GroupKind(), ref.Namespace)
	if !known || slices.Contains(names, ref.Name) {
		return finding{}, false
	}
	message := fmt.Sprintf("%s %q does not exist%s", ref.Kind, ref.Name, nearest.Hint(ref.Name, names))
	f := findingAt(ref, persistent, ref.Kind+"NotFound", message)
	f.since, f.next = since, kubectlCommand(ref.Namespace, "get", resourceWord(ref))
	return f, true
}

// referenceHint returns the nearest name to the object or key that a message
// from the kubelet or the API server says is missing, to end that message with.
func referenceHint(obj *unstructured.Unstructured, message string, s Situation) string {
	for _, ref := range object.References(obj) {
		switch {
		case ref.Key != "" && (strings.Contains(message, "find key "+ref.Key+" in "+ref.Kind+" "+ref.Namespace+"/"+ref.Name) ||
			strings.HasSuffix(message, " key: "+ref.Key)):
			return keyHint(ref, s)
		case strings.Contains(message, fmt.Sprintf("%s %q not found", strings.ToLower(ref.Kind), ref.Name)):
			if names, _ := s.Cluster.Names(ref.GroupKind(), ref.Namespace); !slices.Contains(names, ref.Name) {
				return nearest.Hint(ref.Name, names)
			}
		}
	}
	return ""
}

func keyHint(ref object.Reference, s Situation) string {
	holder, _ := s.Cluster.Get(ref.Ref)
	if holder == nil {
		return ""
	}
	data, _ := valueAt[map[string]any](holder, "data")
	if _, there := data[ref.Key]; there {
		return ""
	}
	return nearest.Hint(ref.Key, slices.Collect(maps.Keys(data)))
}
