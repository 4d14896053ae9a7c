package plan

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"berth.dev/berth/apply/internal/adopt"
	"berth.dev/berth/apply/internal/kinds"
	"berth.dev/berth/apply/internal/restart"
	"berth.dev/berth/apply/internal/snapshot"
	"berth.dev/berth/apply/result"
	"berth.dev/berth/internal/apierr"
	"berth.dev/berth/internal/discovery"
	"berth.dev/berth/internal/fieldset"
	"berth.dev/berth/object"
)

// checkPodSecurity refuses a workload whose pods the server will refuse. Its warning
// is no proof, since the level may not be enforced and a webhook may mend the pod.
func (val *Validator) checkPodSecurity(s Step, after *unstructured.Unstructured, v *snapshot.View) error {
	warned := slices.ContainsFunc(s.Warnings, func(warning string) bool { return strings.Contains(warning, "would violate PodSecurity") })
	if !warned || s.Object.Kind() == kinds.Pod || s.Entry.NoWait || !s.startsPods(after) || val.mayAdmitPods(s) {
		return nil
	}
	err := v.Try(snapshot.Create, discovery.Pods, podOf(after)).Err
	if apierr.Contains(err, "error looking up service account", "no PriorityClass with name") {
		// These may come with the run, and Pod Security does not look at them.
		err = v.Try(snapshot.Create, discovery.Pods, podOf(after, "serviceAccountName", "serviceAccount", "priorityClassName")).Err
	}
	if v.Pending() {
		return snapshot.ErrPending
	}
	const denial = "violates PodSecurity"
	if !apierr.Contains(err, denial) {
		return nil
	}
	_, violations, _ := strings.Cut(err.Error(), denial)
	return s.Refuse("its pods would be refused, since each %s%s; change the pod template or the namespace's level, or annotate it with berth.dev/wait: disabled to apply it anyway", denial, violations)
}

// startsPods reports whether a workload will create pods because of the step.
func (s Step) startsPods(after *unstructured.Unstructured) bool {
	spec, _ := after.Object["spec"].(map[string]any)
	if _, runsPods := object.PodSpec(after); !runsPods || s.Ref().Kind == "PodTemplate" || spec["replicas"] == int64(0) || spec["suspend"] == true || spec["paused"] == true {
		return false
	}
	if s.Live == nil || s.newTemplate != "" || s.Ref().Kind == "CronJob" ||
		s.Action == result.Recreated && (!s.OrphansPods() || restart.TemplateHash(after) != restart.TemplateHash(s.Live)) {
		return true
	}
	before, _ := adopt.ReplicasPath.Get(s.Live.Object)
	had, _ := before.(int64)
	wants, _ := spec["replicas"].(int64)
	return wants > had
}

// mayAdmitPods reports whether the run may change the server's answer before a workload's turn.
func (val *Validator) mayAdmitPods(s Step) bool {
	const enforce = "pod-security.kubernetes.io/enforce"
	return val.plan.Bundle.FollowsChanges || slices.ContainsFunc(val.plan.Steps, func(other Step) bool {
		switch ref := other.Ref(); {
		case !other.Action.Changes():
			return false
		case ref == kinds.NamespaceRef(s.Ref().Namespace) && other.Live != nil:
			was, will := other.Live.GetLabels(), other.Object.GetLabels()
			return was[enforce] != will[enforce] || was[enforce+"-version"] != will[enforce+"-version"]
		default:
			// A custom resource may be a policy engine's rule.
			return strings.HasPrefix(ref.Kind, "Mutating") || kinds.IsCustom(ref.GroupKind()) && other.stage.Compare(s.stage) < 0
		}
	})
}

// podOf returns a pod as a workload's controller makes it, without some fields of its spec.
func podOf(workload *unstructured.Unstructured, without ...string) *unstructured.Unstructured {
	path := fieldset.Path(strings.Split(object.PodSpecPath(object.RefOf(workload).GroupKind()), "."))
	template, _ := path[:len(path)-1].Get(workload.DeepCopy().Object)
	content, _ := template.(map[string]any)
	spec, _ := content["spec"].(map[string]any)
	maps.DeleteFunc(spec, func(field string, _ any) bool { return slices.Contains(without, field) })
	volumes, _ := spec["volumes"].([]any)
	for _, t := range pvcTemplatesOf(workload) {
		volumes = slices.DeleteFunc(volumes, func(volume any) bool {
			name, _ := fieldset.Path{"name"}.Get(volume)
			return name == t.name
		})
		volumes = append(volumes, map[string]any{"name": t.name, "persistentVolumeClaim": map[string]any{"claimName": t.name}})
		spec["volumes"] = volumes
	}
	pod := &unstructured.Unstructured{Object: content}
	pod.SetGroupVersionKind(discovery.Pods.GroupVersionKind)
	pod.SetNamespace(workload.GetNamespace())
	pod.SetName("")
	pod.SetGenerateName(workload.GetName() + "-")
	return pod
}
