package e2e

import (
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"berth.dev/berth/e2e/harness"
	"berth.dev/berth/e2e/rig"
)

func unprobed(workload string) string {
	return strings.ReplaceAll(workload, ", readinessProbe: {tcpSocket: {port: 80}}", "")
}

func TestPodsThatAreRefusedFailTheirOwner(t *testing.T) {
	tests := map[string]struct{ given, kind, podSpec, want string }{
		"quota":   {given: "{apiVersion: v1, kind: ResourceQuota, metadata: {name: q}, spec: {hard: {pods: 0}}}", kind: "Deployment", want: "quota"},
		"sets":    {given: "{apiVersion: v1, kind: ResourceQuota, metadata: {name: q}, spec: {hard: {count/replicasets.apps: 0}}}", kind: "Deployment", want: "quota"},
		"account": {given: "{apiVersion: v1, kind: ServiceAccount, metadata: {name: robot}}", kind: "StatefulSet", podSpec: "serviceAccountName: robto,", want: `did you mean "robot"`},
		"security": {
			given: "{apiVersion: v1, kind: Namespace, metadata: {name: $NS, labels: {pod-security.kubernetes.io/enforce: restricted, pod-security.kubernetes.io/warn: privileged}}}",
			kind:  "DaemonSet", want: "violates PodSecurity",
		},
	}
	for name, tt := range tests {
		t.Run(name, func(t *testing.T) {
			e := setup(t)
			e.Apply("test", tt.given)
			report := applyAndReport(e, 3, probedWorkload(tt.kind, "web", "app", "", tt.podSpec), "--grace=2s")
			wantVerdict(t, report, tt.kind+"/web", "failed FailedCreate.*cannot create (pods|its ReplicaSet): .*"+tt.want)
		})
	}
}

func TestFailedJobIsFollowedToItsLog(t *testing.T) {
	const want = `failed .*BackoffLimitExceeded.*Pod/migrate-\w+: container app exited with code 3`
	t.Run("readable", func(t *testing.T) {
		wantVerdict(t, applyAndReport(setup(t), 3, oneOffJob("migrate", "fail", "")), "Job/migrate", want+"\n"+harness.SimulatedLog)
	})
	t.Run("unreadable", func(t *testing.T) {
		e := setup(t, rig.WithRole(rig.Rule("*", ",batch", "secrets,jobs,pods,events")))
		wantVerdict(t, startApply(e, oneOffJob("migrate", "fail", "")).Wait().Exits(3).Says("no logs: .*forbidden").Report(), "Job/migrate", want+"$")
	})
}

func TestOldPodThatBlocksAStatefulSetIsNamedAndLeft(t *testing.T) {
	e := setup(t)
	applyAndReport(e, 3, probedWorkload("StatefulSet", "db", "db:missing", "", ""), "--grace=0s")
	old := e.Get("pod/db-0").GetUID()
	e.Write("fixed.yaml", probedWorkload("StatefulSet", "db", "db:2", "", ""))
	run := e.Start("apply", "app", "-f", "fixed.yaml", "--grace=0s")
	run.AwaitOutput("blocks the rollout and must be deleted")
	e.Berth("status", "app").Exits(4).Says(`next: kubectl -n \S+ delete pod db-0`)
	if e.Get("pod/db-0").GetUID() != old {
		t.Error("the old pod was deleted")
	}
	e.Delete("pod/db-0")
	run.Wait().Exits(0)
}

func TestAPIServiceIsFollowedToItsPods(t *testing.T) {
	e := setup(t, rig.WithPrivateCluster())
	run := startApply(e, `
{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: v1.metrics.example.com}, spec: {group: metrics.example.com, version: v1,
  groupPriorityMinimum: 100, versionPriority: 10, insecureSkipTLSVerify: true, service: {namespace: $NS, name: api}}}
---
{apiVersion: v1, kind: Service, metadata: {name: api}, spec: {selector: {app: api}, ports: [{port: 443}]}}
`+probedWorkload("Deployment", "api", "api:missing", "", ""))
	run.AwaitOutput(`APIService/.*pending.*Service/.*api: has no ready endpoints.*cannot pull image`)
	wantVerdict(t, statusReport(e, 4), "APIService/v1.metrics.example.com", "pending MissingEndpoints")
	// Nothing answers behind a Service here, but the API server itself is always available.
	e.Patch("kubectl", "apiservice/v1.metrics.example.com", "{spec: {service: null, insecureSkipTLSVerify: null}}")
	run.AwaitOutput("APIService/.* created, ready")
}

func TestWebhookThatRefusesAWriteIsFollowedToItsPods(t *testing.T) {
	e := setup(t)
	e.Apply("test", probedWorkload("Deployment", "hook", "hook:missing", "", "")+`---
{apiVersion: v1, kind: Service, metadata: {name: hook}, spec: {selector: {app: hook}, ports: [{port: 443}]}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: $NS}
webhooks:
- name: check.example.com
  admissionReviewVersions: [v1]
  sideEffects: None
  clientConfig: {service: {namespace: $NS, name: hook}}
  namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $NS}}
  rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [limitranges]}]
`)
	e.AwaitField(e.AwaitPod("app=hook"), ".status.containerStatuses[0].state.waiting.reason", "ImagePullBackOff")
	run := startApply(e, "{apiVersion: v1, kind: LimitRange, metadata: {name: limits}, spec: {limits: []}}")
	run.AwaitOutput(`behind webhook check.example.com: Service/hook .*no ready endpoints; Pod/hook-.*cannot pull image "hook:missing"`)
	e.Delete("validatingwebhookconfiguration/$NS")
	run.Wait().Exits(0)
}

func TestFailureStandsWhileTheContainerRunsAgain(t *testing.T) {
	e := setup(t)
	run := startApply(e, unprobed(probedWorkload("Deployment", "web", "manual", "", "")), "--grace=0s")
	// Only an attempt made since the wait began can fail it.
	run.AwaitOutput("Deployment/web created, pending")
	pod := e.AwaitPod("app=web")
	const crashed = "restartCount: 3, lastState: {terminated: {exitCode: 1, startedAt: $NOW, finishedAt: $NOW}}, "
	setContainer(e, pod, false, crashed+"state: {waiting: {reason: CrashLoopBackOff}}")
	run.AwaitOutput("Deployment/web created, failed")
	// A long last run keeps the new one in doubt, however slow this test is.
	earlier := strconv.Quote(time.Now().Add(-5 * time.Minute).UTC().Format(time.RFC3339))
	setContainer(e, pod, false, strings.Replace(crashed, "$NOW", earlier, 1)+"state: {running: {startedAt: $NOW}}")
	wantVerdict(t, run.Wait().Exits(3).Report(), "Deployment/web", "failed CrashLoopBackOff")
	wantVerdict(t, statusReport(e, 3, "--grace=0s"), "Deployment/web", "failed CrashLoopBackOff")
}

func TestSettlingIsDoneOnce(t *testing.T) {
	e := setup(t)
	input := unprobed(probedWorkload("Deployment", "web", "app", "", "") + probedWorkload("StatefulSet", "db", "app", "", ""))
	applyAndReport(e, 0, input, "--wait=false")
	for _, ref := range []string{"deployment/web", "statefulset/db"} {
		e.AwaitField(ref, ".status.availableReplicas", "1")
		// A status from the very second in which a run passed is not taken as seen by it.
		awaitAge(e, ref, time.Second)
	}
	held := startApply(e, input, "--settle=1h")
	held.AwaitOutput("Deployment/web.*must stay up")
	held.Signal(syscall.SIGINT)
	held.Wait().Exits(130)

	applyAndReport(e, 0, input)
	e.Requests()
	applyAndReport(e, 0, input, "--settle=1h")
	if requests := e.Requests(); len(requests.Resource("pods"))+len(requests.Resource("replicasets")) > 0 {
		t.Errorf("an unchanged apply looked at pods:\n%s", requests)
	}
}

func TestLogsCoverTheInstancesPodsAndNoOthers(t *testing.T) {
	e := setup(t)
	e.Apply("test", probedWorkload("Deployment", "stranger", "app", "", ""))
	applyAndReport(e, 0, probedWorkload("Deployment", "web", "app", "", "")+oneOffJob("migrate", "app", "")+barePod("lone", "app", "Always"))
	e.AwaitField("deployment/stranger", ".status.availableReplicas", "1")
	const line = "/app " + harness.SimulatedLog + "\n"
	e.Berth("logs", "app").Exits(0).Says(`^lone` + line + `migrate-\S+` + line + `web-\S+` + line + "$")
	e.Berth("logs", "ap").Exits(1).Says(`did you mean "app"`)

	follow := e.Start("logs", "app", "--follow")
	follow.AwaitOutput(`web-\S+` + line)
	e.Patch("kubectl", "deployment/web", "{spec: {replicas: 2}}")
	follow.AwaitOutput(`(?s)web-.*web-`)
	follow.Signal(syscall.SIGINT)
	follow.Wait().Exits(130).NeverSays("stranger")
}
