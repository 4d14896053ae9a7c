package e2e

import (
	"net/http"
	"os"
	"strings"
	"testing"

	"berth.dev/berth/e2e/proxy"
	"berth.dev/berth/e2e/rig"
)

const planChanged = "the changes are not those of the expected plan"

func planOf(result rig.Result) string {
	var document struct{ Plan string }
	result.Exits(0).Says(`"plan": "[0-9a-f]{64}"`).Decode(&document)
	return document.Plan
}

func reviewedPlan(e *rig.Env, manifests string) string {
	return planOf(diffOf(e, manifests, "-o", "json"))
}

func namedConfigMap(name string) string {
	return "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: " + name + "}, data: {a: b}}\n"
}

func TestReviewedPlanIsAppliedOnce(t *testing.T) {
	e := setup(t)
	// The server allocates other addresses, ports and UIDs in each dry run, and berth makes up another name.
	input := settings("MODE: a", consumer{}) + strings.Replace(webService("app: web", "{port: 80}"), "spec: {", "spec: {type: NodePort, ", 1) +
		oneOffJob("job", "app", "") + "---\n{apiVersion: v1, kind: ConfigMap, metadata: {generateName: run-}}\n"
	plan := reviewedPlan(e, input)
	diffOf(e, input).Exits(0).Says(`^plan +` + plan + `$`)
	diffOf(e, input, "-o", "markdown").Exits(0).Says(`\*\*plan\*\* ` + plan)
	e.Berth("apply", "other", "-f", "app.yaml", "--expect-plan", plan).Exits(1).Says(planChanged)
	for _, bad := range []string{"", "null", plan[:10]} {
		e.Berth("apply", "app", "-f", "app.yaml", "--expect-plan="+bad).Exits(2).Says("64 digits")
	}
	applyAndReport(e, 0, input, "--expect-plan", plan)
	startApply(e, input, "--expect-plan", plan).Wait().Exits(1).Says(planChanged)

	// An upgrade that prunes, restarts and fails is rolled back all the same.
	broken := settings("MODE: b", consumer{}, consumer{name: "api", image: "missing"})
	startApply(e, broken, "--expect-plan", reviewedPlan(e, broken), "--grace=0s", "--rollback-on-failure").Wait().Exits(3).NeverSays(planChanged)
	expectEqual(t, "MODE", e.Field("configmap/settings", ".data.MODE"), "a")
}

func TestOtherChangesThanTheReviewedAreRefused(t *testing.T) {
	deployed := settings("MODE: a", consumer{}) + secretSettings("PASSWORD: first-horse") + namedConfigMap("old")
	reviewed := settings("MODE: a", consumer{image: "app:2"}) + secretSettings("PASSWORD: second-horse")
	for name, tt := range map[string]struct {
		meanwhile   func(*rig.Env)
		input, says string
	}{
		"a hotfix with a new object": {meanwhile: func(e *rig.Env) { applyAndReport(e, 0, deployed+namedConfigMap("hotfix")) }, says: "prune ConfigMap/hotfix"},
		"a hotfix of the same field": {meanwhile: func(e *rig.Env) {
			applyAndReport(e, 0, strings.Replace(deployed, `image: "app"`, `image: "app:1.1"`, 1))
		}},
		"a hotfix by hand":          {meanwhile: func(e *rig.Env) { e.Patch("kubectl-edit", "configmap/settings", "{data: {MODE: hotfix}}") }, says: "configure ConfigMap/settings"},
		"a rotated password":        {meanwhile: func(e *rig.Env) { applyAndReport(e, 0, strings.Replace(deployed, "first-horse", "third-horse", 1)) }},
		"an edit of what is pruned": {meanwhile: func(e *rig.Env) { e.Patch("kubectl-edit", "configmap/old", "{data: {a: c}}") }},
		"another image":             {input: strings.Replace(reviewed, "app:2", "app:3", 1)},
		"another key of a Secret":   {input: strings.Replace(reviewed, "PASSWORD:", "TOKEN: some-horse, PASSWORD:", 1)},
	} {
		t.Run(name, func(t *testing.T) {
			e := setup(t)
			applyAndReport(e, 0, deployed)
			plan := reviewedPlan(e, reviewed)
			if tt.meanwhile != nil {
				tt.meanwhile(e)
				tt.input = reviewed
			}
			e.Requests()
			startApply(e, tt.input, "--expect-plan", plan).Wait().Exits(1).Says(planChanged+".*"+tt.says, "review a new diff").NeverSays("horse")
			expectNoWrite(t, e)
		})
	}
}

func TestStatusAndScalingKeepTheReviewedPlan(t *testing.T) {
	e := setup(t)
	input := func(image, more string) string {
		return settings("MODE: a", consumer{image: image, spec: "replicas: 1,"}, consumer{name: "api", spec: "replicas: 1,"}, consumer{name: "auto", spec: "replicas: 1,"}) + more + `---
{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: auto}, spec: {maxReplicas: 5, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: auto}}}
`
	}
	applyAndReport(e, 0, input("app", consumer{name: "old"}.String()))
	plan := reviewedPlan(e, input("app:2", ""))
	for _, name := range []string{"web", "api", "auto", "old"} {
		e.Patch("kubectl-scale", "deployment/"+name, "{spec: {replicas: 2}, metadata: {annotations: {seen-by: someone}}}")
		e.AwaitField("deployment/"+name, ".status.availableReplicas", "2")
	}
	expectEqual(t, "plan", reviewedPlan(e, input("app:2", "")), plan)
	applyAndReport(e, 0, input("app:2", ""), "--expect-plan", plan)
}

func TestPlanSaysNothingAboutASecretValue(t *testing.T) {
	e := setup(t)
	input := func(password string) string {
		return secretSettings("PASSWORD: "+password+", PIN: '"+password[:3]+"'", consumer{reads: "env: [{name: API_TOKEN, value: '" + password[:4] + "'}],"}) +
			settings("URL: 'postgres://app:"+password+"@db'")
	}
	expectEqual(t, "plan of an install", reviewedPlan(e, input("first-horse")), reviewedPlan(e, input("other-horse")))
	applyAndReport(e, 0, input("first-horse"))
	expectEqual(t, "plan of a change", reviewedPlan(e, input("second-horse")), reviewedPlan(e, input("other-horse")))
}

func TestHotfixJustBeforeTheLockIsNotPruned(t *testing.T) {
	e := setup(t)
	applyAndReport(e, 0, settings("MODE: a"))
	plan, hotfix := reviewedPlan(e, settings("MODE: b")), e.Write("hotfix.yaml", settings("MODE: a")+namedConfigMap("hotfix"))
	kubeconfig, err := os.ReadFile(e.Kubeconfig)
	if err != nil {
		t.Fatal(err)
	}
	direct := e.Write("direct", string(kubeconfig))
	locking, resume := make(chan struct{}), make(chan struct{})
	var held bool
	e.Faults(func(r proxy.Request) proxy.Fault {
		if held || !r.IsWrite() {
			return nil
		}
		held = true
		return func(w http.ResponseWriter, r *http.Request, server http.Handler) {
			close(locking)
			<-resume
			server.ServeHTTP(w, r)
		}
	})
	run := startApply(e, settings("MODE: b"), "--expect-plan", plan)
	<-locking
	e.Berth("apply", "app", "-f", hotfix, "--kubeconfig", direct).Exits(0)
	close(resume)
	run.Wait().Exits(1).Says(planChanged + ".*prune ConfigMap/hotfix")
	expectEqual(t, "hotfix", e.Exists("configmap/hotfix"), true)
	expectEqual(t, "MODE", e.Field("configmap/settings", ".data.MODE"), "a")
}

// A chart is rendered again once the instances before it have changed the cluster.
func TestReviewedPlanSurvivesAChartsSecondRender(t *testing.T) {
	e := setup(t)
	writeChart(e, "chart", drawingTemplates)
	e.Write("db.yaml", namedConfigMap("db"))
	e.Write("bundle.cue", `bundle: {apiVersion: "v1alpha1", name: "$NS", instances: {
	db: {namespace: "$NS", manifests: ["db.yaml"]}
	shop: {namespace: "$NS", chart: url: "file://chart", values: {apiToken: "first-horse", color: "red-first-horse"}}
}}`)
	e.Berth("bundle", "apply", "-f", "bundle.cue", "--expect-plan", planOf(e.Berth("bundle", "diff", "-f", "bundle.cue", "-o", "json"))).Exits(0)
}

func TestAnotherDeleteHookChangesTheReviewedPlan(t *testing.T) {
	e := setup(t)
	writeChart(e, "chart", chartAccount+chartHook("backup", "helm.sh/hook: pre-delete"))
	plan := planOf(e.Berth("diff", "shop", "chart", "-o", "json"))
	writeChart(e, "chart", chartAccount+chartHook("wipe", "helm.sh/hook: pre-delete"))
	e.Berth("apply", "shop", "chart", "--expect-plan", plan).Exits(1).Says(planChanged, "delete hook Pod/wipe")
	writeChart(e, "chart", chartAccount+chartHook("backup", "helm.sh/hook: pre-delete"))
	e.Berth("apply", "shop", "chart", "--expect-plan", plan).Exits(0)
}

func TestChartsRandomValuesKeepTheReviewedPlan(t *testing.T) {
	e := setup(t)
	writeChart(e, "chart", drawingTemplates+`---
{{- $ca := genCA "shop" 365 }}
apiVersion: v1
kind: ConfigMap
metadata: {name: trust, annotations: {at: "{{ now | unixEpoch }}", short: "{{ randAlpha 4 }}"}}
data: {ca: {{ $ca.Cert | quote }}, url: "https://shop?mode={{ .Values.apiToken }}"}
---
apiVersion: batch/v1
kind: Job
metadata: {name: migrate-{{ randAlpha 5 | lower }}}
spec: {template: {spec: {restartPolicy: Never, containers: [{name: app, image: app}]}}}
`)
	review := func(flags ...string) string {
		return planOf(e.Berth(append([]string{"diff", "shop", "chart", "-o", "json"}, flags...)...))
	}
	plan := review("--set", "apiToken=first-horse")
	expectEqual(t, "plan with another credential", review("--set", "apiToken=other-horse"), plan)
	e.Berth("apply", "shop", "chart", "--set", "apiToken=first-horse,color=red", "--expect-plan", plan).Exits(1).Says(planChanged)
	e.Berth("apply", "shop", "chart", "--set", "apiToken=first-horse", "--expect-plan", plan).Exits(0)
	for _, flag := range []string{"--set=color=red", "--regenerate"} {
		e.Berth("apply", "shop", "chart", "--reuse-values", flag, "--expect-plan", review("--reuse-values", flag)).Exits(0)
	}
}
