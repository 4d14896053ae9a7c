package e2e

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"berth.dev/berth/e2e/apps"
	"berth.dev/berth/e2e/proxy"
	"berth.dev/berth/e2e/rig"
)

// These troubles concern a whole API server, so they take turns on a private one.
func TestTroubledAPIServer(t *testing.T) {
	e := setup(t, rig.WithPrivateCluster())
	for _, step := range []func(*testing.T, *rig.Env){checkBrokenAggregatedAPI, checkFewSeats, checkRestarts} {
		step(t, e)
	}
}

func checkBrokenAggregatedAPI(t *testing.T, e *rig.Env) {
	t.Helper()
	e.Apply("test", `
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1.metrics.example.com}
spec:
  {group: metrics.example.com, version: v1, groupPriorityMinimum: 100, versionPriority: 100,
   insecureSkipTLSVerify: true, service: {namespace: $NS, name: nobody}}`)
	e.Write("gauge.yaml", "{apiVersion: metrics.example.com/v1, kind: Gauge, metadata: {name: g}}")
	e.Eventually(func() error {
		if result := e.Berth("apply", "gauge", "-f", "gauge.yaml").Exits(1); !strings.Contains(result.Stdout+result.Stderr, "does not answer") {
			return unexpected{result}
		}
		return nil
	})
	e.Berth("apply", "gauge", "-f", "gauge.yaml").Exits(1).Says(`gauge.yaml:1.*metrics\.example\.com`)
	e.Pipe(apps.Set{Count: 1}.YAML(), "apply", "plain", "-f", "-").Exits(0).NeverSays("metrics")
	e.Berth("status", "plain").Exits(0)
	e.Berth("delete", "plain").Exits(0)
	e.Delete("apiservice/v1.metrics.example.com")
}

type unexpected struct{ rig.Result }

func (u unexpected) Error() string { return u.String() }

func checkFewSeats(t *testing.T, e *rig.Env) {
	t.Helper()
	// One share of some 250 comes to three of the server's 600 seats.
	e.Apply("test", `
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: PriorityLevelConfiguration
metadata: {name: squeezed}
spec:
  type: Limited
  limited: {nominalConcurrencyShares: 1, borrowingLimitPercent: 0, limitResponse: {type: Reject}}
---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata: {name: squeezed}
spec:
  matchingPrecedence: 500
  priorityLevelConfiguration: {name: squeezed}
  rules:
  - subjects: [{kind: User, user: {name: "`+e.User.Name+`"}}]
    resourceRules: [{verbs: ["*"], apiGroups: ["*"], resources: ["*"], namespaces: ["*"], clusterScope: true}]`)
	e.AwaitField("flowschema/squeezed", `.status.conditions[?(@.type=="Dangling")].status`, "False")

	result := e.Pipe(apps.Set{Count: 20, NoPods: true}.YAML(), "apply", "shop", "-f", "-", "-o", "json", "--debug").Exits(0)
	refused, sent := strings.Count(result.Stderr, "429 Too Many"), strings.Count(result.Stderr, "PATCH /")
	t.Logf("%d refusals, %d patches", refused, sent)
	if refused == 0 || refused > 400 {
		t.Errorf("the server refused %d requests; want some, and then a slower pace", refused)
	}
	e.Delete("flowschema/squeezed")
	expectWholeRecord(t, e, result.Report(), 100, 1)
}

func checkRestarts(t *testing.T, e *rig.Env) {
	t.Helper()
	stop := func() {
		t.Helper()
		if err := e.Cluster.StopAPIServer(); err != nil {
			t.Fatal(err)
		}
	}
	resume := func() {
		t.Helper()
		if err := e.Cluster.StartAPIServer(t.Context()); err != nil {
			t.Fatal(err)
		}
	}
	// The rate keeps the run in its writes for long enough to be caught there.
	e.Write("all.yaml", strings.ReplaceAll(apps.Set{Count: 20, NoPods: true}.YAML(), "info", "debug")+edgeService)
	run := e.Start("apply", "shop", "-f", "all.yaml", "-o", "json", "--qps=15", "--debug")
	run.AwaitOutput(`PATCH \S+/configmaps/[^?]+\?fieldManager`)
	stop()
	run.AwaitOutput("PATCH .*connection refused")
	resume()

	run.AwaitOutput("no address")
	for i := range 20 {
		e.AwaitField("configmap/"+apps.Name(i), ".data.LOG_LEVEL", "debug")
	}
	stop()
	resume()
	assignAddress(e)
	expectWholeRecord(t, e, run.Wait().Exits(0).Report(), 101, 2)
}

func TestRefusalsOfAStartingServerAreNotFinal(t *testing.T) {
	e := setup(t)
	var writes, probes atomic.Int32
	e.Faults(func(r proxy.Request) proxy.Fault {
		switch {
		case r.Method == http.MethodPatch && writes.Add(1) == 1:
			return proxy.ResetConnection
		case r.URL.Path == "/readyz" && probes.Add(1) < 3:
			return proxy.Status(http.StatusInternalServerError, 0)
		case writes.Load() > 0 && probes.Load() < 3:
			return proxy.Status(http.StatusForbidden, 0)
		}
		return nil
	})
	e.Pipe(apps.Set{Count: 1, NoPods: true}.YAML(), "apply", "shop", "-f", "-").Exits(0)
}
