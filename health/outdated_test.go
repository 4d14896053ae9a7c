package health

import (
	"strings"
	"testing"
)

func TestStatusOfAnEarlierSpecDecidesNothing(t *testing.T) {
	const (
		invalid  = "state: {waiting: {reason: InvalidImageName}}"
		running  = "ready: true, image: 'web:1', containerID: a, state: {running: {startedAt: @-99}}"
		conflict = "status: {conditions: [{type: NamesAccepted, status: 'False', reason: ShortNamesConflict}]}"
		accepted = "status: {conditions: [{type: Established, status: 'True'}]}"
		gaveUp   = "status: {observedGeneration: 1, conditions: [{type: Progressing, reason: ProgressDeadlineExceeded, lastUpdateTime: @5}]}"
	)
	earlier := func(parseObject string) string { return strings.ReplaceAll(parseObject, `"web:2"`, `"web:1"`) }
	up, failed := podWith("a", podIsReady, running), podWith("a", "", invalid)
	definition := func(shortName, status string) string {
		return "apiextensions.k8s.io/v1 CustomResourceDefinition d spec: {names: {shortNames: [" + shortName + "]}}, " + status
	}
	api := func(service string) string {
		return "apiregistration.k8s.io/v1 APIService a spec: {service: {name: " + service + "}}, status: {conditions: [{type: Available, status: 'True'}]}"
	}
	const served = "discovery.k8s.io/v1 EndpointSlice e metadata: {labels: {kubernetes.io/service-name: new}}, endpoints: [{}]"
	runScenarios(t, []scenario{
		{name: "API moved to an empty Service", objects: []string{api("new"), "v1 Service new"}, before: api("old"), want: []string{"pending MissingEndpoints"}},
		{name: "API moved to a sound Service", objects: []string{api("new"), "v1 Service new", served}, before: api("old"), want: []string{"ready"}},
		{name: "API not moved", objects: []string{api("old")}, before: api("old"), silent: true, want: []string{"ready"}},

		{name: "pod still on its old image", objects: []string{up}, before: earlier(up), now: 30, want: []string{"pending RollingOut: container app still has its old image"}},
		{name: "pod with its image unchanged", objects: []string{up}, before: up, now: 30, want: []string{"ready"}},
		{name: "pod restarted", objects: []string{strings.Replace(up, "containerID: a", "containerID: b", 1)}, before: earlier(up), now: 30, want: []string{"ready"}},
		{name: "pod with its image name mended", objects: []string{failed}, before: earlier(failed), want: []string{"pending RollingOut"}},
		{name: "pod that has ended", objects: []string{podWith("a", "phase: Failed, ", running)}, before: earlier(up), want: []string{"failed"}},

		{name: "names mended", objects: []string{definition("b", conflict)}, before: definition("a", conflict), want: []string{"pending"}},
		{name: "names no better", objects: []string{definition("b", conflict)}, before: definition("a", conflict), now: 60, want: []string{"failed"}},
		{name: "names not checked yet", objects: []string{definition("b", accepted)}, before: definition("a", accepted), want: []string{"pending"}},
		{name: "names refused", objects: []string{definition("b", conflict)}, before: definition("a", accepted), want: []string{"failed"}},
		{name: "names unchanged", objects: []string{definition("a", accepted)}, before: definition("a", accepted), want: []string{"ready"}},

		{
			name: "deadline from before another run's change", now: 9, look: true, want: []string{"pending RollingOut"},
			objects: []string{"apps/v1 Deployment web metadata: {managedFields: [{time: @8, fieldsV1: {'f:spec': {}}}]}, " + gaveUp},
		},
		{
			name: "revision not moved on yet", now: 2, want: []string{"pending RollingOut", "causes: 0"},
			objects: []string{webPending, strings.Replace(webSet, "name: app", "name: app, image: old", 1), podWith("a<web-2", "", invalid)},
		},
	})
}

func TestPartitionIsReachedByThePodsAboveIt(t *testing.T) {
	// The last pod was a canary, and the template has gone back to that of the others.
	const set = `apps/v1 StatefulSet db spec: {replicas: 2, updateStrategy: {rollingUpdate: {partition: 1}}},
		status: {observedGeneration: 1, replicas: 2, availableReplicas: 2, updatedReplicas: 1, updateRevision: new, currentRevision: `
	pod := func(name, revision string) string {
		return "v1 Pod " + name + "<db metadata: {labels: {controller-revision-hash: " + revision + "}}, status: {" + podIsReady + "}"
	}
	runScenarios(t, []scenario{
		{name: "reached", objects: []string{set + "old}", pod("db-0", "old"), pod("db-1", "new")}, want: []string{"paused Partitioned"}},
		{name: "canary still there", objects: []string{set + "new}", pod("db-0", "new"), pod("db-1", "canary")}, want: []string{"pending RollingOut: 0 of 1 pods updated"}},
		{name: "reached, pods unreadable", objects: []string{set + "old}"}, forbidden: "Pod", want: []string{"paused Partitioned"}},
		{name: "canary still there, pods unreadable", objects: []string{set + "new}"}, forbidden: "Pod", want: []string{"pending RollingOut"}},
	})
}

func TestMovedOrdinalsAreReachedByTheirPods(t *testing.T) {
	const (
		before = `apps/v1 StatefulSet db spec: {replicas: 1}`
		set    = `apps/v1 StatefulSet db spec: {replicas: 1, ordinals: {start: 5}},
			status: {observedGeneration: 1, replicas: 1, availableReplicas: 1, updatedReplicas: 1}`
	)
	pod := func(name string) string { return "v1 Pod " + name + "<db status: {" + podIsReady + "}" }
	runScenarios(t, []scenario{
		{name: "the old pod is counted", before: before, objects: []string{set, pod("db-0")}, want: []string{"pending RollingOut: 0 of 1 replicas"}},
		{name: "reached", before: before, objects: []string{set, pod("db-5")}, want: []string{"ready"}},
		{name: "pods unreadable", before: before, objects: []string{set}, forbidden: "Pod", want: []string{"ready"}},
	})
}
