package e2e

import (
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"berth.dev/berth/e2e/rig"
)

// applyShop applies manifests as the instance shop.
func applyShop(e *rig.Env, manifests string, flags ...string) rig.Result {
	e.Requests()
	return e.Pipe(manifests, append([]string{"apply", "shop", "-f", "-", "--settle", "0s"}, flags...)...)
}

func expectNoWrite(t *testing.T, e *rig.Env) {
	t.Helper()
	if writes := e.Requests().Writes(); len(writes) > 0 {
		t.Fatalf("wrote:\n%s", writes)
	}
}

func expectField(t *testing.T, e *rig.Env, ref, path, want string) {
	t.Helper()
	if got := e.Field(ref, path); got != want {
		t.Fatalf("%s has %s = %q, want %q", ref, path, got, want)
	}
}

// webWorkload is a workload named web, with spec's fields, each followed by a comma.
func webWorkload(kind, spec string) string {
	return fmt.Sprintf(`---
apiVersion: apps/v1
kind: %s
metadata: {name: web}
spec: {%s selector: {matchLabels: {app: web}}, template: {metadata: {labels: {app: web}}, spec: {containers: [{name: app, image: app}]}}}
`, kind, spec)
}

// webAutoscaler has no metrics to go by, so only the test moves the count.
const webAutoscaler = `---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: web}
spec: {maxReplicas: 9, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}
`

func autoscale(t *testing.T, e *rig.Env, count int) {
	t.Helper()
	_, err := e.Cluster.Client.AppsV1().Deployments(e.Namespace).Patch(t.Context(), "web", types.MergePatchType,
		fmt.Appendf(nil, `{"spec":{"replicas":%d}}`, count), metav1.PatchOptions{FieldManager: "kube-controller-manager"}, "scale")
	if err != nil {
		t.Fatal(err)
	}
}

func TestReplicasAreLeftToAnAutoscaler(t *testing.T) {
	e := setup(t)
	applyShop(e, webWorkload("Deployment", "replicas: 2,")).Exits(0)

	scaled := webWorkload("Deployment", "") + webAutoscaler
	applyShop(e, scaled, "--diff").Exits(0).NeverSays(`^[-+] +replicas`)
	applyShop(e, scaled).Exits(0)
	// A count that had fallen for a moment would have made a new generation.
	expectField(t, e, "deployment/web", ".metadata.generation", "1")

	autoscale(t, e, 3)
	fixed := webWorkload("Deployment", "replicas: 2, minReadySeconds: 0,")
	applyShop(e, fixed+webAutoscaler).Exits(0).Says("autoscaler sets its replicas, so they stay at 3")
	applyShop(e, fixed+webAutoscaler).Exits(0).Says("stay at 3")
	expectNoWrite(t, e)
	expectField(t, e, "deployment/web", ".spec.replicas", "3")

	applyShop(e, fixed).Exits(0)
	expectField(t, e, "deployment/web", ".spec.replicas", "2")
}

func TestAutoscalerThatMovesDuringTheRunKeepsItsCount(t *testing.T) {
	e := setup(t)
	applyShop(e, webWorkload("Deployment", "replicas: 1,")+webAutoscaler).Exits(0)
	e.Write("app.yaml", onePod("first", "manual", `berth.dev/wave: "-1"`)+webWorkload("Deployment", "replicas: 1, revisionHistoryLimit: 3,")+webAutoscaler)
	run := e.Start("apply", "shop", "-f", "app.yaml")
	e.Await("pod/first")
	autoscale(t, e, 2)
	finishPod(e, "first", "Succeeded")
	run.Wait().Exits(0)
	expectField(t, e, "deployment/web", ".spec['replicas','revisionHistoryLimit']", "2 3")
}

func TestWorkloadAtZeroIsNotLeftToAnIdleAutoscaler(t *testing.T) {
	e := setup(t)
	applyShop(e, webWorkload("Deployment", "replicas: 0,")+webAutoscaler).Exits(0)
	applyShop(e, webWorkload("Deployment", "replicas: 1,")+webAutoscaler).Exits(0)
	expectField(t, e, "deployment/web", ".spec.replicas", "1")
}

func TestControllerKeepsItsFieldAndHandEditsDoNot(t *testing.T) {
	e := setup(t)
	const input = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {ca: placeholder, mode: fast}}"
	applyShop(e, input).Exits(0)
	e.Patch("kubectl-edit", "configmap/a", "{data: {mode: slow}}")
	applyShop(e, input, "--diff").Exits(0).Says(`^- +mode: slow`, "kubectl-edit")
	applyShop(e, input).Exits(0)
	expectField(t, e, "configmap/a", ".data.mode", "fast")

	e.Patch("injector", "configmap/a", "{data: {ca: real}}")
	applyShop(e, input).Exits(1).Says(`\.data\.ca is managed by "injector"`, "--force-conflicts", "berth.dev/ignore")
	expectNoWrite(t, e)
	applyShop(e, input, "--force-conflicts").Exits(0)
	expectField(t, e, "configmap/a", ".data.ca", "placeholder")
}

func TestIgnoredFieldsAreSetOnceAndThenLeft(t *testing.T) {
	e := setup(t)
	input := func(version, replicas string) string {
		return strings.NewReplacer("VERSION", version, "REPLICAS", replicas).Replace(`
apiVersion: v1
kind: ConfigMap
metadata: {name: a, annotations: {berth.dev/ignore: /data, version: VERSION}}
data: {seed: VERSION, ca: placeholder}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: a, annotations: {berth.dev/ignore: /rules/0/verbs, version: VERSION}}
rules: [{apiGroups: [""], resources: [pods], verbs: [get]}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, annotations: {berth.dev/ignore: "/spec/replicas, /spec/template/spec/containers/0/image", version: VERSION}}
spec: {REPLICAS selector: {matchLabels: {app: web}}, template: {metadata: {labels: {app: web}}, spec: {containers: [{name: app, image: VERSION}]}}}
`)
	}
	applyShop(e, input("v1", "replicas: 0,")).Exits(0)
	const theirs = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {ca: real, extra: theirs}}"
	e.Apply("injector", theirs)
	e.Patch("injector", "role/a", `{rules: [{apiGroups: [""], resources: [pods], verbs: [list]}]}`)
	applyShop(e, input("v1", "replicas: 0,")).Exits(0)
	expectNoWrite(t, e)

	e.Patch("injector", "deployment/web", "{spec: {template: {spec: {containers: [{name: proxy, image: proxy}, {name: app, image: v1}]}}}}")
	applyShop(e, input("v2", "")).Exits(0)
	expectField(t, e, "configmap/a", ".data", `{"ca":"real","extra":"theirs","seed":"v1"}`)
	expectField(t, e, "role/a", ".rules[0].verbs", `["list"]`)
	expectField(t, e, "deployment/web", `.spec.template.spec.containers[?(@.name=="app")].image`, "v1")
	expectField(t, e, "deployment/web", ".spec.replicas", "0")

	// What the other manager drops goes, so berth has taken no share in it.
	e.Apply("injector", strings.Replace(theirs, ", extra: theirs", "", 1))
	expectField(t, e, "configmap/a", ".data.extra", "")
}

func TestIgnoredPointerMeansWhatTheInputSays(t *testing.T) {
	e := setup(t)
	const input = `{apiVersion: v1, kind: Secret, metadata: {name: a, annotations: {berth.dev/ignore: "/stringData/seed /metadata"}}, stringData: {seed: %s, other: %[1]s}}`
	applyShop(e, fmt.Sprintf(input, "one")).Exits(0)
	applyShop(e, fmt.Sprintf(input, "two")).Exits(0)
	expectField(t, e, "secret/a", ".data", `{"other":"dHdv","seed":"b25l"}`)
}

func TestCreateOnlyObjectIsNeverUpdated(t *testing.T) {
	e := setup(t)
	const input = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a, annotations: {berth.dev/create-only: enabled}}, data: {seed: %s}}"
	applyShop(e, fmt.Sprintf(input, "one")).Exits(0)
	e.Patch("kubectl-edit", "configmap/a", "{data: {seed: edited}}")
	applyShop(e, fmt.Sprintf(input, "two")).Exits(0)
	applyShop(e, fmt.Sprintf(input, "two")).Exits(0)
	expectNoWrite(t, e)
	expectField(t, e, "configmap/a", ".data.seed", "edited")
	e.Delete("configmap/a")
	applyShop(e, fmt.Sprintf(input, "two")).Exits(0)
	expectField(t, e, "configmap/a", ".data.seed", "two")
}

func TestAggregatedRulesAreNeverSent(t *testing.T) {
	e := setup(t)
	e.Apply("test", `{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: $NS-part, labels: {into: $NS}}, rules: [{apiGroups: [""], resources: [pods], verbs: [get]}]}`)
	const input = "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: $NS}, %s aggregationRule: {clusterRoleSelectors: [{matchLabels: {into: $NS}}]}}"
	applyShop(e, fmt.Sprintf(input, "rules: [],")).Exits(0)
	e.AwaitField("clusterrole/$NS", ".rules[0].verbs[0]", "get")
	for _, rules := range []string{"rules: [],", ""} {
		applyShop(e, fmt.Sprintf(input, rules)).Exits(0).Says("^unchanged")
		expectNoWrite(t, e)
	}
}

func TestStrategyChangesInPlace(t *testing.T) {
	for kind, tt := range map[string]struct{ field, other string }{
		"Deployment": {"strategy", "Recreate"}, "StatefulSet": {"updateStrategy", "OnDelete"},
	} {
		t.Run(kind, func(t *testing.T) {
			e, ref := setup(t), kind+"/web"
			plain, changed := webWorkload(kind, ""), webWorkload(kind, tt.field+": {type: "+tt.other+"},")
			applyShop(e, plain).Exits(0)
			uid := e.Field(ref, ".metadata.uid")
			applyShop(e, changed, "--diff").Exits(0).Says(`^\+ +type: ` + tt.other)
			applyShop(e, changed).Exits(0)
			expectField(t, e, ref, ".spec."+tt.field, `{"type":"`+tt.other+`"}`)
			applyShop(e, changed).Exits(0)
			expectNoWrite(t, e)
			applyShop(e, plain).Exits(0)
			expectField(t, e, ref, ".spec."+tt.field+".type", "RollingUpdate")
			expectField(t, e, ref, ".metadata.uid", uid)
		})
	}
}

func TestStringDataIsHeldLikeData(t *testing.T) {
	e := setup(t)
	const input = "{apiVersion: v1, kind: Secret, metadata: {name: a}, stringData: {%s}}"
	applyShop(e, fmt.Sprintf(input, "a: one, b: two")).Exits(0)
	applyShop(e, fmt.Sprintf(input, "a: one, b: two")).Exits(0)
	expectNoWrite(t, e)
	applyShop(e, fmt.Sprintf(input, "a: one")).Exits(0)
	expectField(t, e, "secret/a", ".data", `{"a":"b25l"}`)
	e.Apply("someone", fmt.Sprintf(input, "a: other"))
	applyShop(e, fmt.Sprintf(input, "a: one")).Exits(0).Says("^configured")
	expectField(t, e, "secret/a", ".data", `{"a":"b25l"}`)
}
