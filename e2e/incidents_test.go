package e2e

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"berth.dev/berth/e2e/proxy"
	"berth.dev/berth/e2e/rig"
)

func installTekton(e *rig.Env) {
	installKind(e, "tekton.dev", "Task", false)
	installKind(e, "tekton.dev", "Pipeline", false)
	installKind(e, "tekton.dev", "PipelineRun", true)
}

func tektonObject(kind, name, spec string) string {
	return fmt.Sprintf("---\n{apiVersion: tekton.dev/v1, kind: %s, metadata: {name: %s}, spec: {%s}}\n", kind, name, spec)
}

func TestFinishOfARunIsSeen(t *testing.T) {
	tests := map[string]struct {
		watches   proxy.Fault
		condition string
		code      int
		want      string
	}{
		"success":       {condition: `status: "True"`, want: "ready"},
		"stalled watch": {watches: proxy.StallWatch, condition: `status: "True"`, want: "ready"},
		"failure":       {condition: `status: "False", reason: Failed, message: task compile failed`, code: 3, want: "failed .*task compile failed"},
	}
	for name, tt := range tests {
		t.Run(name, func(t *testing.T) {
			e := setup(t)
			installTekton(e)
			e.Faults(proxy.Watches(tt.watches))
			run := startApply(e, tektonObject("PipelineRun", "ci", "pipelineSpec: {}"))
			run.AwaitOutput("PipelineRun/ci created, pending")
			e.SetStatus("pipelinerun/ci", "{conditions: [{type: Succeeded, "+tt.condition+"}]}")
			wantVerdict(t, run.Wait().Exits(tt.code).Report(), "PipelineRun/ci", tt.want)
		})
	}
}

func TestRunIsWrittenAfterAllItRefersTo(t *testing.T) {
	e := setup(t)
	installTekton(e)
	e.Apply("test", tektonObject("Task", "compile", ""))
	run := startApply(e, tektonObject("PipelineRun", "ci", "pipelineRef: {name: build}")+
		tektonObject("Pipeline", "build", "tasks: [{name: a, taskRef: {name: compiel}}]"))
	for _, kind := range []string{"PipelineRun", "Pipeline"} {
		run.AwaitOutput(kind + `/.*Task "compiel" does not exist; did you mean "compile"\?`)
	}
	if e.Exists("pipelinerun/ci") {
		t.Fatal("the run was written while its Pipeline lacked a Task")
	}
	e.Apply("test", tektonObject("Task", "compiel", ""))
	e.Await("pipelinerun/ci")
	e.SetStatus("pipelinerun/ci", `{conditions: [{type: Succeeded, status: "True"}]}`)
	run.Wait().Exits(0)
}

func TestRunWhosePipelineNeverComesIsNotWritten(t *testing.T) {
	e := setup(t)
	installTekton(e)
	e.Apply("test", tektonObject("Pipeline", "build", ""))
	report := applyAndReport(e, 3, tektonObject("PipelineRun", "ci", "pipelineRef: {name: biuld}"), "--grace=0s")
	wantVerdict(t, report, "PipelineRun/ci", `failed PipelineNotFound.*did you mean "build"`)
	if action := report.Object("PipelineRun/ci").Action; action != "skipped" || e.Exists("pipelinerun/ci") {
		t.Errorf("the run was %s", action)
	}
}

func TestBindingWithoutItsRoleDoesNotPass(t *testing.T) {
	e := setup(t)
	const role = "{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: %s}}\n"
	input := fmt.Sprintf(role, "reader") + `---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: app}, roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: raeder}}
---
{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: web}, spec: {ingressClassName: none, defaultBackend: {service: {name: web, port: {number: 80}}}}}`
	const want = `failed RoleNotFound.*did you mean "reader"`
	first := startApply(e, input)
	first.AwaitOutput(`RoleBinding/app created, pending.*Role "raeder" does not exist`)
	first.AwaitOutput("Ingress/web created, unverified")
	first.AwaitOutput("Role/reader created")
	first.Signal(syscall.SIGINT)
	first.Wait().Exits(130).Says(`Service \\"web\\" does not exist`)

	result := startApply(e, input, "--grace=0s").Wait().Exits(3)
	wantVerdict(t, result.Report(), "RoleBinding/app", want)
	wantVerdict(t, statusReport(e, 3, "--grace=0s"), "RoleBinding/app", want)

	again := startApply(e, input)
	again.AwaitOutput(`Role "raeder" does not exist`)
	e.Apply("test", fmt.Sprintf(role, "raeder"))
	again.Wait().Exits(0)
}

// keepDoing calls do at an interval, with a count, until the test ends.
func keepDoing(t *testing.T, interval time.Duration, do func(ctx context.Context, n int) error) {
	t.Helper()
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() {
		for n := 0; t.Context().Err() == nil; n++ {
			if err := do(t.Context(), n); err != nil && t.Context().Err() == nil {
				t.Error(err)
			}
			time.Sleep(interval)
		}
	})
}

func TestManagersThatFightAreNamed(t *testing.T) {
	e := setup(t)
	const (
		hooks = `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: $NS}
webhooks:
- {name: check.example.com, admissionReviewVersions: [v1], sideEffects: None, clientConfig: {service: {namespace: $NS, name: hook}}%s}
`
		fight = `enforcer.* and .*injector.* fight over .webhooks\[name=.*check.example.com.*\].timeoutSeconds`
	)
	input := fmt.Sprintf(hooks, "")
	run := startApply(e, input+probedWorkload("Deployment", "web", "manual", "", ""))
	e.Await("validatingwebhookconfiguration/$NS")
	configurations := e.Cluster.Client.AdmissionregistrationV1().ValidatingWebhookConfigurations()
	keepDoing(t, 100*time.Millisecond, func(ctx context.Context, n int) error {
		patch := fmt.Sprintf(`[{"op": "replace", "path": "/webhooks/0/timeoutSeconds", "value": %d}]`, 1+n%2)
		_, err := configurations.Patch(ctx, e.Namespace, types.JSONPatchType, []byte(patch), metav1.PatchOptions{FieldManager: []string{"injector", "enforcer"}[n%2]})
		return err
	})
	run.AwaitOutput(fight)
	e.Requests()
	blows := e.Get("validatingwebhookconfiguration/$NS").GetGeneration()
	e.Eventually(func() error {
		if e.Get("validatingwebhookconfiguration/$NS").GetGeneration() < blows+20 {
			return fmt.Errorf("the fight has stopped at %d", blows)
		}
		return nil
	})
	setContainer(e, e.AwaitPod("app=web"), true, containerUp)
	result := run.Wait().Exits(0)
	if requests := e.Requests().Resource("validatingwebhookconfigurations"); len(requests) > 2 || len(requests.Writes()) > 0 {
		t.Errorf("twenty blows cost:\n%s", requests)
	}
	if lines := strings.Count(result.Stderr, "ValidatingWebhookConfiguration/"); lines > 4 {
		t.Errorf("%d lines about one object:\n%s", lines, result.Stderr)
	}

	// A single look is brief, so on a busy machine it may fall between two blows.
	e.Write("claim.yaml", fmt.Sprintf(hooks, ", timeoutSeconds: 9"))
	for code, args := range [][]string{{"status", "app"}, {"apply", "app", "-f", "claim.yaml"}} {
		e.Eventually(func() error {
			if result := e.Berth(args...).Exits(code); !strings.Contains(result.Stdout+result.Stderr, `"enforcer" and "injector" fight over`) {
				return fmt.Errorf("no fight in:\n%s", result)
			}
			return nil
		})
	}
	if writes := e.Requests().Writes(); len(writes) > 0 {
		t.Errorf("berth joined in:\n%s", writes)
	}
}

func TestWarningIsShownThroughAStormOfEvents(t *testing.T) {
	e := setup(t)
	installKind(e, "$NS.example.com", "Widget", true)
	run := startApply(e, widget("1"))
	e.Await(widgetRef)
	about := e.Get(widgetRef)
	keepDoing(t, 20*time.Millisecond, func(ctx context.Context, n int) error {
		_, err := e.Cluster.Client.CoreV1().Events(e.Namespace).Create(ctx,
			warningEvent(about, n, "InstallFailed", fmt.Sprintf("attempt %d: the licence server refuses", n)), metav1.CreateOptions{})
		return err
	})
	run.AwaitOutput("the licence server refuses")
	e.Await("event/warning-150")
	e.SetStatus(widgetRef, `{conditions: [{type: Ready, status: "True"}]}`)
	result := run.Wait().Exits(0)
	// Heartbeats repeat the cause, and a pause in the storm costs a list and a watch.
	if lines := strings.Count(result.Stderr, "licence") - strings.Count(result.Stderr, "blocked by"); lines > 2 {
		t.Errorf("the storm took %d lines:\n%s", lines, result.Stderr)
	}
	if lists := e.Requests().Resource("events"); len(lists) > 30 {
		t.Errorf("the storm cost:\n%s", lists)
	}
}
