package e2e

import (
	"fmt"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"berth.dev/berth/e2e/rig"
)

const widgetRef = "widgets.$NS.example.com/a"

func widget(size string) string {
	return "---\n{apiVersion: $NS.example.com/v1, kind: Widget, metadata: {name: a}, spec: {size: " + size + "}}\n"
}

func warningEvent(about *unstructured.Unstructured, n int, reason, message string) *corev1.Event {
	return &corev1.Event{
		ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("warning-", n)},
		InvolvedObject: corev1.ObjectReference{
			APIVersion: about.GetAPIVersion(), Kind: about.GetKind(), Namespace: about.GetNamespace(), Name: about.GetName(), UID: about.GetUID(),
		},
		Type: corev1.EventTypeWarning, Reason: reason, Message: message, FirstTimestamp: metav1.Now(), LastTimestamp: metav1.Now(),
	}
}

func TestCustomResourceWaitsForItsController(t *testing.T) {
	e := setup(t)
	installKind(e, "$NS.example.com", "Widget", true)
	installKind(e, "$NS.example.com", "Setting", false)
	const setting = "---\n{apiVersion: $NS.example.com/v1, kind: Setting, metadata: {name: a}}"
	wantVerdict(t, applyAndReport(e, 0, setting), "Setting/a", "ready")
	input := widget("1") + setting
	waited := untilItsTimeout(e, []string{"apply", "app", "-f", e.Write("app.yaml", input), "-o", "json", "--grace=0s"}, "Widget/a.*berth.dev/wait")
	wantVerdict(t, waited.Exits(4).Report(), "Widget/a", "pending .*no controller has reported.*berth.dev/wait: disabled")

	run := startApply(e, input)
	run.AwaitOutput("no controller has reported")
	e.SetStatus(widgetRef, `{conditions: [{type: Ready, status: "False", message: warming up}]}`)
	run.AwaitOutput("warming up")
	e.SetStatus(widgetRef, `{conditions: [{type: Ready, status: "True"}]}`)
	run.Wait().Exits(0)
}

func TestStatusOfAnyShapeIsJudged(t *testing.T) {
	e := setup(t)
	installKind(e, "$NS.example.com", "Widget", true)
	applyAndReport(e, 0, widget("1"), "--wait=false")
	applyAndReport(e, 0, widget("2"), "--wait=false")
	const yes, no = `{type: Ready, status: "True"}`, `{type: Ready, status: "False"}`
	for _, tt := range []struct {
		observed, conditions string
		code                 int
		want                 string
	}{
		{`"1"`, "[" + yes + "]", 4, `pending .*controller "test-controller" .*generation 2.*behind since`},
		{`"2"`, "[" + yes + "]", 0, "ready"},
		{`"7d9f8c"`, "[" + yes + "]", 0, "ready"},
		{`"7d9f8c"`, "[" + yes + "," + yes + "," + no + "]", 4, "pending"},
		{"null", "[" + no + "," + no + "," + yes + "]", 0, "ready"},
		{"null", `[{type: Ready, status: "True", observedGeneration: 1}]`, 4, "pending .*generation"},
		{"null", `[{type: Ready, status: "False", observedGeneration: 1}]`, 4, "pending .*generation"},
		{"[2]", `[7, {type: [Ready]}, {status: {}}]`, 0, "unverified"},
	} {
		e.SetStatus(widgetRef, fmt.Sprintf("{observedGeneration: %s, conditions: %s}", tt.observed, tt.conditions))
		wantVerdict(t, statusReport(e, tt.code), "Widget/a", tt.want)
	}
}

func TestStatusThatNamesNoGenerationIsDoubtedAfterAChange(t *testing.T) {
	change := func(t *testing.T, ready string) (*rig.Env, *rig.Process) {
		e := setup(t)
		installKind(e, "$NS.example.com", "Widget", true)
		applyAndReport(e, 0, widget("1"), "--wait=false")
		e.SetStatus(widgetRef, `{conditions: [{type: Ready, status: "`+ready+`"}]}`)
		return e, startApply(e, widget("2"))
	}
	t.Run("good", func(t *testing.T) {
		_, run := change(t, "True")
		wantVerdict(t, run.Wait().Exits(0).Report(), "Widget/a", "unverified StatusUnchanged")
	})
	t.Run("bad", func(t *testing.T) {
		e, run := change(t, "False")
		run.AwaitOutput("has not changed")
		awaitAge(e, widgetRef, 12*time.Second) // longer than a good status is doubted
		run.Signal(syscall.SIGINT)
		wantVerdict(t, run.Wait().Exits(130).Report(), "Widget/a", "pending .*has not changed")
	})
}

func TestRouteIsAwaitedOnlyWhereAGatewayMayAnswer(t *testing.T) {
	e := setup(t)
	const group = "gateway.networking.k8s.io"
	installKind(e, group, "HTTPRoute", true)
	const route = "{apiVersion: " + group + "/v1, kind: HTTPRoute, metadata: {name: web}, spec: {parentRefs: [{name: edge}]}}"
	e.Apply("test", `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition,
  metadata: {name: gatewayclasses.`+group+`, annotations: {api-approved.kubernetes.io: "unapproved, for tests"}},
  spec: {group: `+group+`, scope: Cluster, names: {kind: GatewayClass, plural: gatewayclasses},
    versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}`)
	e.List("gatewayclasses", "")
	wantVerdict(t, applyAndReport(e, 0, route), "HTTPRoute/web", "unverified NoController")

	e.Apply("test", "{apiVersion: "+group+"/v1, kind: GatewayClass, metadata: {name: $NS}}")
	defer e.Delete("gatewayclass/$NS")
	wantVerdict(t, statusReport(e, 4), "HTTPRoute/web", "pending")
	wantVerdict(t, applyAndReport(e, 0, route, "--grace=2s"), "HTTPRoute/web", "unverified")
	startApply(e, route, "--grace=2s").Wait().Exits(0).NeverSays("pending")

	e.SetStatus("httproute/web", `{parents: [{parentRef: {name: edge}, conditions: [{type: Accepted, status: "False", reason: NotAllowedByListeners}]}]}`)
	wantVerdict(t, statusReport(e, 4, "--grace=0s"), "HTTPRoute/web", "pending .*NotAllowedByListeners")
}

func TestStatusJudgesByTheRulesOfTheApply(t *testing.T) {
	e := setup(t)
	installKind(e, "$NS.example.com", "Widget", true)
	rules := e.Write("rules.cue", `healthChecks: widget: #HealthCheck & {
	group: "$NS.example.com"
	kind:  "Widget"
	#object: {...}
	failed:  #object.status.colour == "red"
	current: #object.status.colour == "green"
}`)
	run := startApply(e, widget("1"), "--health-rules", rules)
	e.Await(widgetRef)
	e.SetStatus(widgetRef, `{colour: green, conditions: [{type: Ready, status: "False"}]}`)
	run.Wait().Exits(0)
	e.Write("rules.cue", "")
	wantVerdict(t, statusReport(e, 0), "Widget/a", "ready")
	e.SetStatus(widgetRef, `{colour: red, conditions: [{type: Ready, status: "True"}]}`)
	wantVerdict(t, statusReport(e, 3), "Widget/a", "failed")
	wantVerdict(t, applyAndReport(e, 0, widget("1")), "Widget/a", "ready")
	wantVerdict(t, statusReport(e, 0), "Widget/a", "ready")
}

func TestJobThatOnlyARuleFailsIsNotRunAgain(t *testing.T) {
	e := setup(t)
	job := oneOffJob("slow", "manual", "")
	rules := e.Write("rules.cue", `healthChecks: job: {group: "batch", kind: "Job", failed: true, current: false}`)
	applyAndReport(e, 3, job, "--health-rules", rules)
	if action := applyAndReport(e, 3, job, "--health-rules", rules).Object("Job/slow").Action; action != "unchanged" {
		t.Errorf("the running Job was %s", action)
	}
}
