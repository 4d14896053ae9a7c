package e2e

import (
	"fmt"
	"testing"

	"berth.dev/berth/e2e/apps"
	"berth.dev/berth/e2e/rig"
)

// onePod is a Pod that runs once. The image decides its fate.
func onePod(name, image, annotations string) string {
	return fmt.Sprintf("---\n{apiVersion: v1, kind: Pod, metadata: {name: %s, annotations: {%s}}, spec: {restartPolicy: Never, containers: [{name: a, image: %s}]}}\n",
		name, annotations, image)
}

func finishPod(e *rig.Env, name, phase string) {
	e.AwaitField("pod/"+name, `.status.conditions[?(@.type=="PodScheduled")].status`, "True")
	e.SetStatus("pod/"+name, "{phase: "+phase+"}")
}

func TestDeclaredOrderWaitsForReadiness(t *testing.T) {
	for name, annotation := range map[string]string{
		"wave":       `berth.dev/wave: "1"`,
		"depends-on": `config.kubernetes.io/depends-on: /namespaces/$NS/Pod/first`,
	} {
		t.Run(name, func(t *testing.T) {
			e := setup(t)
			e.Write("app.yaml", onePod("second", "app", annotation)+onePod("first", "manual", "")+onePod("free", "app", ""))
			run := e.Start("apply", "shop", "-f", "app.yaml", "--settle", "0s")
			e.AwaitField("pod/free", ".status.phase", "Succeeded")
			run.AwaitOutput("Pod/first created, pending")
			if e.Exists("pod/second") {
				t.Error("the second pod did not wait for the first")
			}
			finishPod(e, "first", "Succeeded")
			run.Wait().Exits(0).Says("3 ready")
		})
	}
}

func TestImpossibleOrderIsRefused(t *testing.T) {
	e := setup(t)
	const afterA = `config.kubernetes.io/depends-on: /namespaces/$NS/Pod/a`
	e.Pipe(onePod("b", "app", afterA), "apply", "shop", "-f", "-").Exits(1).Says("Pod/.*a, which is not in the input")
	e.Pipe(onePod("a", "app", `berth.dev/wave: "1"`)+onePod("b", "app", afterA), "apply", "shop", "-f", "-").Exits(1).Says("wait for each other")
	e.Pipe(onePod("a", "app", `berth.dev/wav: "1"`), "apply", "shop", "-f", "-").Exits(1).Says("berth.dev/wave")
	if writes := e.Requests().Writes(); len(writes) > 0 {
		t.Errorf("wrote:\n%s", writes)
	}
}

func TestReportKeepsFailedApartFromPending(t *testing.T) {
	e := setup(t)
	e.Write("app.yaml", apps.Set{Count: 1, FirstImage: "broken"}.YAML()+onePod("doomed", "manual", "")+onePod("later", "app", `berth.dev/wave: "1"`))
	run := e.Start("apply", "shop", "-f", "app.yaml")
	run.AwaitOutput(`Deployment/app-0.*(\n.*)?broken`)
	finishPod(e, "doomed", "Failed")
	run.Wait().Exits(3).Says(
		`\Ashop not ready after .*: 1 failed, 2 pending, 4 ready.* \(revision 1, recorded\)\n\nfailed +Pod/doomed `,
		`^pending +Deployment/app-0 `, `^pending +Pod/later +not applied`,
	)
	if e.Exists("pod/later") {
		t.Error("a later wave was written after a failure")
	}
}
