package e2e

import (
	"strings"
	"testing"
)

func TestHealthCommandGivesTheFinalVerdictOfTheGate(t *testing.T) {
	e := setup(t)
	installKind(e, "$NS.example.com", "Widget", true)
	applyAndReport(e, 0, widget("1"), "--wait=false")
	for _, tt := range []struct {
		status string
		code   int
		want   string
	}{
		{`{conditions: [{type: Available, status: "True", reason: Degraded}]}`, 4, "pending Degraded"},
		{`{conditions: null, phase: Sealed}`, 4, "pending Sealed"},
		{`{phase: Stopped}`, 4, "pending Stopped: .*nothing in its spec"},
		{`{phase: Running, robustness: degraded}`, 4, "pending .*robustness"},
		{`{phase: Purple, robustness: null}`, 0, "unverified Purple"},
		{`{phase: Running}`, 0, "ready"},
	} {
		e.SetStatus(widgetRef, tt.status)
		wantVerdict(t, statusReport(e, tt.code, "--grace=0s"), "Widget/a", tt.want)
		live, err := e.Get(widgetRef).MarshalJSON()
		if err != nil {
			t.Fatal(err)
		}
		wantVerdict(t, e.Pipe(string(live), "health", "-f", "-", "-o", "json").Exits(tt.code).Report(), "Widget/a", tt.want)
	}
}

func TestApplicationWaitsUntilItsPresentSourceIsCompared(t *testing.T) {
	e := setup(t)
	installKind(e, "argoproj.io", "Application", true)
	compared := func(revision string) {
		e.SetStatus("application/shop", "{health: {status: Healthy}, sync: {status: Synced, comparedTo: {source: {targetRevision: "+revision+"}}}}")
	}
	run := startApply(e, "{apiVersion: argoproj.io/v1, kind: Application, metadata: {name: shop}, spec: {source: {targetRevision: v2}}}")
	e.Await("application/shop")
	compared("v1")
	run.AwaitOutput("has not compared its present source")
	wantVerdict(t, statusReport(e, 4, "--grace=0s"), "Application/shop", "pending SpecNotObserved")
	compared("v2")
	run.Wait().Exits(0)
}

func TestRouteIsJudgedByTheParentsInItsSpec(t *testing.T) {
	e := setup(t)
	installKind(e, "gateway.networking.k8s.io", "TLSRoute", true)
	applyAndReport(e, 0, "{apiVersion: gateway.networking.k8s.io/v1, kind: TLSRoute, metadata: {name: web}, spec: {parentRefs: [{name: a}, {name: b}]}}", "--wait=false")
	parent := func(name, accepted string) string {
		return "{parentRef: {name: " + name + `}, conditions: [{type: Accepted, status: "` + accepted + `"}]},`
	}
	e.SetStatus("tlsroute/web", "{parents: ["+parent("a", "True")+"]}")
	wantVerdict(t, statusReport(e, 4, "--grace=0s"), "TLSRoute/web", "pending .*parent b: has not reported")
	e.SetStatus("tlsroute/web", "{parents: ["+parent("a", "True")+parent("b", "True")+parent("dropped", "False")+"]}")
	wantVerdict(t, statusReport(e, 0), "TLSRoute/web", "ready")
}

func TestRolloutWaitsForItsWorkloadRefAndItsTimedPause(t *testing.T) {
	e := setup(t)
	installKind(e, "argoproj.io", "Rollout", true)
	input := func(image string) string {
		return probedWorkload("Deployment", "web", image, "replicas: 0,", "") + `---
{apiVersion: argoproj.io/v1, kind: Rollout, metadata: {name: web}, spec: {workloadRef: {apiVersion: apps/v1, kind: Deployment, name: web},
  strategy: {canary: {steps: [{pause: {duration: 1m}}, {pause: {}}]}}}}`
	}
	applyAndReport(e, 0, input("web:1"), "--wait=false")
	e.SetStatus("rollout/web", `{phase: Healthy, observedGeneration: "1", workloadObservedGeneration: "1"}`)
	applyAndReport(e, 0, input("web:1"))

	run := startApply(e, input("web:2"), "--grace=0s")
	run.AwaitOutput("has not observed generation 2 of Deployment/web")
	e.SetStatus("rollout/web", `{phase: Paused, workloadObservedGeneration: "2", currentStepIndex: 0, pauseConditions: [{reason: CanaryPauseStep}]}`)
	run.AwaitOutput("pending: at a canary pause with the duration 1m")
	e.SetStatus("rollout/web", `{currentStepIndex: 1}`)
	wantVerdict(t, run.Wait().Exits(0).Report(), "Rollout/web", "paused")
}

func TestPostgresClusterWaitsUntilItsInstancesRunTheNewImage(t *testing.T) {
	e := setup(t)
	installKind(e, "postgresql.cnpg.io", "Cluster", true)
	const ref, input = "clusters.postgresql.cnpg.io/db", "{apiVersion: postgresql.cnpg.io/v1, kind: Cluster, metadata: {name: db}, spec: {imageName: 'pg:17.1'}}"
	applyAndReport(e, 0, input, "--wait=false")
	e.SetStatus(ref, `{phase: Cluster in healthy state, image: "pg:17.1", conditions: [{type: Ready, status: "True"}]}`)
	instance := `{apiVersion: v1, kind: Pod, spec: {containers: [{name: postgres, image: "pg:17.1"}]}, metadata: {name: db-1,
  ownerReferences: [{apiVersion: postgresql.cnpg.io/v1, kind: Cluster, name: db, uid: ` + string(e.Get(ref).GetUID()) + "}]}}"
	e.Apply("operator", instance)
	applyAndReport(e, 0, input)

	run := startApply(e, strings.Replace(input, "17.1", "17.2", 1), "--grace=0s")
	run.AwaitOutput("status.image is pg:17.1, and is to become pg:17.2")
	e.SetStatus(ref, `{image: "pg:17.2"}`)
	run.AwaitOutput("Pod/db-1 still runs pg:17.1")
	e.Apply("operator", strings.Replace(instance, "17.1", "17.2", 1))
	wantVerdict(t, run.Wait().Exits(0).Report(), "Cluster/db", "ready")
}
