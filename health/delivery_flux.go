package health

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	cliobject "sigs.k8s.io/cli-utils/pkg/object"

	"berth.dev/berth/object"
)

const fluxSourceGroup = "source.toolkit.fluxcd.io"

// readKustomization relies on the order in which kustomize-controller works: it sets
// lastAttemptedRevision before it builds, the inventory after it applies, and
// lastAppliedRevision only after the health checks.
func readKustomization(obj *unstructured.Unstructured, _ Situation) delivery {
	d := readFlux(obj, "BuildFailed", "ReconciliationFailed", "PruneFailed")
	d.sources = fluxSource(obj, "spec", "sourceRef")
	d.origins = []string{fmt.Sprint(d.sources)}
	d.applied = []string{stringOf(obj, "status", "lastAppliedRevision"), stringOf(obj, "status", "lastAppliedOriginRevision")}
	d.attempted = []string{stringOf(obj, "status", "lastAttemptedRevision")}
	if d.attempted[0] == d.applied[0] {
		d.attempted = slices.Clone(d.applied)
	}
	ready, current := fluxCondition(obj, "Ready")
	d.written = current && (ready.isTrue() || ready.Reason == "HealthCheckFailed")
	if healthy, current := fluxCondition(obj, "Healthy"); current && healthy.Reason == "Progressing" {
		d.written = true
	}
	return d
}

func readHelmRelease(obj *unstructured.Unstructured, s Situation) delivery {
	failures := []string{"InstallFailed", "UpgradeFailed", "TestFailed", "RollbackSucceeded", "RollbackFailed", "UninstallSucceeded", "UninstallFailed", "ValuesError"}
	d := readFlux(obj, failures...)
	d.sources = slices.Concat(fluxSource(obj, "spec", "chartRef"), fluxSource(obj, "spec", "chart", "spec", "sourceRef"))
	if namespace, name, ok := strings.Cut(stringOf(obj, "status", "helmChart"), "/"); ok {
		d.sources = append(d.sources, object.Ref{Group: fluxSourceGroup, Kind: "HelmChart", Namespace: namespace, Name: name})
	}
	d.origins = []string{object.RefOf(obj).String()}
	d.attempted = []string{stringOf(obj, "status", "lastAttemptedRevision"), stringOf(obj, "status", "lastAttemptedRevisionDigest")}
	// The history has the newest release first.
	if history := objectsAt(obj, "status", "history"); len(history) > 0 && stringOf(history[0], "status") == "deployed" {
		d.applied = []string{stringOf(history[0], "chartVersion"), stringOf(history[0], "ociDigest")}
	}
	ready, current := fluxCondition(obj, "Ready")
	d.written = current && (ready.isTrue() || slices.Contains(failures, ready.Reason))
	// Older controllers keep no inventory, and that of newer ones may be from before the upgrade.
	if !isRemote(obj) && (len(d.members) == 0 || !ready.isTrue()) {
		d.members = labelledMembers(obj, s)
	}
	return d
}

// readFlux reads what both kinds have in common. failures are the reasons that the object itself is at fault for.
func readFlux(obj *unstructured.Unstructured, failures ...string) delivery {
	var d delivery
	ref := object.RefOf(obj)
	if suspended, _ := valueAt[bool](obj, "spec", "suspend"); suspended {
		f := findingAt(ref, persistent, "Suspended", "is suspended, so Flux applies no new revision")
		f.next = []string{"flux", "-n", ref.Namespace, "resume", strings.ToLower(ref.Kind), ref.Name}
		d.delays = []finding{f}
	}
	ready, current := fluxCondition(obj, "Ready")
	if current && ready.isFalse() && slices.Contains(failures, ready.Reason) {
		d.problems = []finding{conditionFinding(ref, ready)}
	} else if current && ready.isFalse() {
		d.delays = append(d.delays, capSeverity(transient, []finding{conditionFinding(ref, ready)})...)
	}
	for _, dependency := range objectsAt(obj, "spec", "dependsOn") {
		if ready.Reason == "DependencyNotReady" {
			d.dependencies = append(d.dependencies, object.Ref{
				Group: ref.Group, Kind: ref.Kind, Namespace: cmp.Or(stringOf(dependency, "namespace"), ref.Namespace), Name: stringOf(dependency, "name"),
			})
		}
	}
	for _, entry := range objectsAt(obj, "status", "inventory", "entries") {
		if id, err := cliobject.ParseObjMetadata(stringOf(entry, "id")); err == nil && !isRemote(obj) {
			d.members = append(d.members, object.Ref{Group: id.GroupKind.Group, Kind: id.GroupKind.Kind, Namespace: id.Namespace, Name: id.Name})
		}
	}
	return d
}

func isRemote(obj *unstructured.Unstructured) bool {
	_, remote := valueAt[map[string]any](obj, "spec", "kubeConfig")
	return remote
}

// labelledMembers finds a release's workloads by the labels that helm-controller puts on them.
func labelledMembers(release *unstructured.Unstructured, s Situation) []object.Ref {
	var members []object.Ref
	for _, kind := range [...]schema.GroupKind{
		{Group: "apps", Kind: "Deployment"}, {Group: "apps", Kind: "StatefulSet"}, {Group: "apps", Kind: "DaemonSet"}, {Group: "batch", Kind: "Job"},
	} {
		objs, _ := s.Cluster.List(kind, cmp.Or(stringOf(release, "spec", "targetNamespace"), release.GetNamespace()))
		for _, obj := range objs {
			if labelOf(obj, "helm.toolkit.fluxcd.io/name") == release.GetName() && labelOf(obj, "helm.toolkit.fluxcd.io/namespace") == release.GetNamespace() {
				members = append(members, object.RefOf(obj))
			}
		}
	}
	return members
}

func fluxSource(obj *unstructured.Unstructured, path ...string) []object.Ref {
	field := func(name string) string { return stringOf(obj, append(slices.Clone(path), name)...) }
	if field("name") == "" {
		return nil
	}
	return []object.Ref{{Group: fluxSourceGroup, Kind: field("kind"), Namespace: cmp.Or(field("namespace"), obj.GetNamespace()), Name: field("name")}}
}

// fluxCondition also reports whether the condition is about the present spec. The status's own
// observedGeneration does not tell, because Flux leaves it behind while it retries.
func fluxCondition(obj *unstructured.Unstructured, conditionType string) (c kubeCondition, current bool) {
	for _, item := range objectsAt(obj, "status", "conditions") {
		if stringOf(item, "type") == conditionType {
			observed, has := valueAt[int64](item, "observedGeneration")
			c, current = decodeAt[kubeCondition](item), !has || observed >= obj.GetGeneration()
		}
	}
	return c, current
}
