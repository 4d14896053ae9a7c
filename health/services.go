package health

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"berth.dev/berth/object"
)

const (
	reasonNoPods       = "NoMatchingPods"
	reasonDisconnected = "ServiceDisconnected"
	reasonTargetPort   = "TargetPortNotFound"
)

// assessService checks that a Service has pods to send traffic to, on the ports that it names.
func assessService(obj *unstructured.Unstructured, v Verdict, s Situation) Verdict {
	if len(selectorOf(obj)) == 0 {
		return v
	}
	backends := assessBackends(obj, s)
	switch {
	case backends.State == Ready:
		v.Warnings = backends.Warnings
	case backends.State.Passes() && !v.State.Passes():
		v.Warnings = []string{backends.Message}
	default:
		return backends
	}
	return v
}

// assessBackends reads pods only if the instance's own pod templates leave a question open. Pods can
// have more than their template: labels that an operator sets, and the ports of injected sidecars.
func assessBackends(service *unstructured.Unstructured, s Situation) Verdict {
	templates := s.index().selectedBy(service)
	if s.LostBackends != nil {
		templates = slices.DeleteFunc(templates, workload.mayNotServe)
	}
	if len(templates) > 0 && len(unresolvedPorts(service, templates)) == 0 {
		return Verdict{State: Ready}
	}
	pods, known := activePods(service.GetNamespace(), s)
	selector := selectorOf(service)
	selected := slices.DeleteFunc(slices.Clone(pods), func(pod workload) bool {
		return !pod.matches(selector) || s.LostBackends != nil && willBeReplaced(pod, s)
	})
	switch {
	case len(templates)+len(selected) > 0:
		return assessPorts(service, templates, selected, known, s)
	case !known:
		return verdictf(Unverified, "PodsNotRead", "%s selects no workload of this instance, and pods cannot be read", labels.Set(selector))
	}
	candidates := slices.Concat(s.index().byNamespace[service.GetNamespace()], pods)
	message := fmt.Sprintf("no pod matches its selector %s%s", labels.Set(selector), nearestLabels(selector, candidates))
	v := Verdict{State: Unverified, Reason: reasonNoPods, Message: message, Next: kubectlCommand(service.GetNamespace(), "get", "pods", "--show-labels")}
	i := slices.IndexFunc(pods, func(pod workload) bool { return wasSelected(pod, s) })
	if i < 0 {
		return v
	}
	v.State, v.Reason = Pending, reasonDisconnected
	owner, _ := s.index().ownerOf(pods[i])
	f := findingAt(pods[i].owner, persistent, reasonDisconnected, "still runs, but the Service no longer selects its pods")
	return afterRollout(service, v, f, []workload{owner}, s)
}

// activePods returns the pods of a namespace that can become endpoints, by name.
func activePods(namespace string, s Situation) (pods []workload, known bool) {
	all, known := s.Cluster.List(podKind, namespace)
	for _, obj := range all {
		if pod, ok := workloadOf(obj); ok && obj.GetDeletionTimestamp() == nil && !hasFinished(obj) {
			pods = append(pods, pod)
		}
	}
	slices.SortFunc(pods, func(a, b workload) int { return a.ref.Compare(b.ref) })
	return pods, known
}

// willBeReplaced reports whether a pod may be from before the change: its workload has not rolled
// out yet, or has left the input and is about to be pruned.
func willBeReplaced(pod workload, s Situation) bool {
	if owner, ok := s.index().ownerOf(pod); ok {
		_, state := s.applied(owner.ref)
		return !state.Passes()
	}
	return s.LostBackends != nil && slices.ContainsFunc(s.LostBackends.Workloads, pod.belongsTo)
}

// wasSelected reports whether a pod is of a workload that the Service has lost and that is to keep running.
func wasSelected(pod workload, s Situation) bool {
	if s.LostBackends == nil {
		return false
	}
	if slices.ContainsFunc(s.LostBackends.Workloads, pod.belongsTo) {
		_, inInput := s.index().ownerOf(pod)
		return inInput
	}
	return pod.matches(s.LostBackends.Selector)
}

// afterRollout lets a finding fail the Service only once its workloads have rolled out, because
// their new pods may have what is missing. The Service does not hold back a wave that they are in.
func afterRollout(service *unstructured.Unstructured, v Verdict, f finding, workloads []workload, s Situation) Verdict {
	f.since = specChangeTime(service, s)
	for _, w := range workloads {
		if w.obj == nil {
			continue
		}
		switch _, state := s.applied(w.ref); {
		case state == "":
			return verdictf(Paused, "WorkloadNotApplied", "its endpoints are checked once %s/%s is applied", w.ref.Kind, w.ref.Name)
		case !state.Passes():
			f.severity = transient
		}
	}
	return withFindings(v, []finding{f}, s)
}

func assessPorts(service *unstructured.Unstructured, templates, pods []workload, podsKnown bool, s Situation) Verdict {
	backends := slices.Clone(templates)
	for _, pod := range pods {
		if owner, ok := s.index().ownerOf(pod); ok && willBeReplaced(pod, s) {
			backends, templates = append(backends, owner), append(templates, owner)
		} else {
			backends = append(backends, pod)
		}
	}
	problems := unresolvedPorts(service, backends)
	if len(problems) == 0 || len(problems) < len(objectsAt(service, "spec", "ports")) {
		return Verdict{State: Ready, Warnings: problems}
	}
	message := strings.Join(problems, "; ")
	expectsPods := slices.ContainsFunc(backends, func(w workload) bool {
		return w.ref.Kind == "DaemonSet" || w.ref.Kind != "CronJob" && podsWanted(w.obj) > 0
	})
	// A headless Service still gives its pods DNS names, which is all that many are for.
	if !podsKnown || !expectsPods || stringOf(service, "spec", "clusterIP") == "None" {
		return verdictf(Unverified, reasonTargetPort, "%s", message)
	}
	f := findingAt(object.RefOf(service), persistent, reasonTargetPort, message)
	return afterRollout(service, verdictf(Pending, reasonTargetPort, "none of its ports reaches a pod"), f, templates, s)
}

// unresolvedPorts describes each named targetPort that none of backends defines.
func unresolvedPorts(service *unstructured.Unstructured, backends []workload) []string {
	var problems []string
	for _, port := range objectsAt(service, "spec", "ports") {
		name, protocol := stringOf(port, "targetPort"), cmp.Or(stringOf(port, "protocol"), "TCP")
		if name == "" {
			continue
		}
		var names []string
		for _, w := range backends {
			names = append(names, w.portNames(protocol)...)
		}
		if !slices.Contains(names, name) {
			problems = append(problems, fmt.Sprintf("no selected pod has a %s port named %q (%s)", protocol, name, thereAre(names)))
		}
	}
	return problems
}

// nearestLabels ends a message with the candidate whose labels come closest to a selector.
func nearestLabels(selector map[string]string, candidates []workload) string {
	var hint string
	var best []int
	values := slices.Collect(maps.Values(selector))
	for _, w := range candidates {
		shared, wrong, distance := labels.Set{}, 0, 0
		for key, want := range selector {
			have, ok := w.labels[key]
			if ok {
				shared[key] = have
			}
			if !ok || have != want {
				wrong, distance = wrong+1, distance+levenshtein.ComputeDistance(have, want)
			}
		}
		// A misspelt key leaves only the value to go by.
		lacksKey := len(shared) < len(selector)
		for key, have := range w.labels {
			if lacksKey && slices.Contains(values, have) {
				shared[key] = have
			}
		}
		if score := []int{wrong, distance, -len(shared)}; len(shared) > 0 && wrong > 0 && (best == nil || slices.Compare(score, best) < 0) {
			best, hint = score, fmt.Sprintf("; the nearest is %s/%s with %s", w.owner.Kind, w.owner.Name, shared)
		}
	}
	return hint
}

// TrafficWarnings returns what the input alone shows to be wrong with a Service, an Ingress or a
// route, for a preview. lost is from [LostBackends].
func TrafficWarnings(obj *unstructured.Unstructured, input *Index, lost *Backends) []string {
	var warnings []string
	for _, backend := range routeBackends(obj) {
		if problem := backend.missingPort(input.services[backend.service]); problem != "" {
			warnings = append(warnings, "Service/"+backend.service.Name+" "+problem)
		}
	}
	if object.RefOf(obj).GroupKind() != serviceKind {
		return warnings
	}
	if selected := input.selectedBy(obj); len(selected) > 0 {
		return unresolvedPorts(obj, selected)
	}
	if lost == nil {
		return nil
	}
	selector := selectorOf(obj)
	return []string{fmt.Sprintf("after this change its selector %s matches no workload of the instance%s",
		labels.Set(selector), nearestLabels(selector, input.byNamespace[obj.GetNamespace()]))}
}
