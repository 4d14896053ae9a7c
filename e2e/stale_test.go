package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"berth.dev/berth/e2e/proxy"
)

func TestContainerDoesNotSettleUnseen(t *testing.T) {
	e := setup(t)
	// berth gets one list of pods, and no news of them until after the crash.
	var listed, crashed atomic.Bool
	e.Faults(func(r proxy.Request) proxy.Fault {
		switch {
		case !strings.HasSuffix(r.URL.Path, "/pods"):
			return nil
		case r.IsWatch():
			listed.Store(true)
			return proxy.StallWatch
		case listed.Load() && !crashed.Load():
			return proxy.Status(http.StatusServiceUnavailable, 0)
		}
		return nil
	})
	run := startApply(e, unprobed(probedWorkload("Deployment", "web", "manual", "", "")))
	run.AwaitOutput("containers have not started yet")
	pod := e.AwaitPod("app=web")
	setContainer(e, pod, true, containerUp)
	// It stays Ready, as it is to an owner that has yet to count the crash.
	setContainer(e, pod, true, "restartCount: 0, state: {terminated: {exitCode: 4, startedAt: $NOW, finishedAt: $NOW}}")
	crashed.Store(true)
	run.AwaitOutput("exited with code 4")
	run.Signal(syscall.SIGINT)
	run.Wait().Exits(130)
}

func TestPodIsNotReadyOnTheImageThatWasReplaced(t *testing.T) {
	e := setup(t)
	first := startApply(e, barePod("lone", "manual-1", "Always"))
	setContainer(e, e.AwaitPod("app=lone"), true, containerUp)
	first.Wait().Exits(0)

	run := startApply(e, barePod("lone", "manual-2", "Always"))
	run.AwaitOutput("container app still has its old image")
	setContainer(e, "pod/lone", true, "containerID: second, restartCount: 1, state: {running: {startedAt: $NOW}}")
	run.Wait().Exits(0)
}

func TestDefinitionIsJudgedByItsNewNames(t *testing.T) {
	e := setup(t)
	definition := func(kind, shortName string) string {
		return fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %[1]ss.$NS.example.com},
  spec: {group: $NS.example.com, scope: Namespaced, names: {kind: %[2]s, plural: %[1]ss, shortNames: [%[3]s]},
    versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}`, strings.ToLower(kind), kind, shortName)
	}
	e.Apply("test", definition("Widget", "taken"))
	e.AwaitField("customresourcedefinition/widgets.$NS.example.com", ".status.acceptedNames.shortNames[*]", "taken")
	applyAndReport(e, 3, definition("Gadget", "taken"))
	applyAndReport(e, 0, definition("Gadget", "free"))
	wantVerdict(t, applyAndReport(e, 3, definition("Gadget", "taken")), "CustomResourceDefinition/gadgets."+e.Namespace+".example.com", "failed ShortNamesConflict")
}

func TestCanaryThatIsTakenBackIsAwaited(t *testing.T) {
	e := setup(t)
	set := func(image string) string {
		return probedWorkload("StatefulSet", "db", image, "replicas: 3, updateStrategy: {rollingUpdate: {partition: 2}},", "")
	}
	applyAndReport(e, 0, set("app:1"))
	wantVerdict(t, applyAndReport(e, 0, set("app:2")), "StatefulSet/db", "paused Partitioned")
	applyAndReport(e, 0, set("app:1"))
	if got := e.Field("pod/db-2", ".spec.containers[0].image") + e.Field("pod/db-2", ".status.phase"); got != "app:1Running" {
		t.Errorf("berth left before the canary was replaced: %s", got)
	}
}

func TestWatchSeesAFailureHeal(t *testing.T) {
	e := setup(t)
	applyAndReport(e, 0, probedWorkload("Deployment", "web", "manual", "", ""), "--wait=false")
	pod := e.AwaitPod("app=web")
	watch := e.Start("status", "app", "--watch")
	watch.AwaitOutput("Deployment/web pending")
	setContainer(e, pod, false, "restartCount: 0, state: {waiting: {reason: InvalidImageName}}")
	watch.AwaitOutput("Deployment/web failed")
	setContainer(e, pod, true, containerUp)
	watch.AwaitOutput("Deployment/web ready")
}
