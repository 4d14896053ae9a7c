package e2e

import (
	"testing"

	"berth.dev/berth/e2e/harness"
	"berth.dev/berth/e2e/rig"
)

// startBehindAWave starts a run that has made its plan and writes the manifests
// only once the pod with the instance's name has ended.
func startBehindAWave(e *rig.Env, instance, manifests string, flags ...string) *rig.Process {
	path := e.Write(instance+".yaml", onePod(instance, "manual", `berth.dev/wave: "-1"`)+manifests)
	run := e.Start(append([]string{"apply", instance, "-f", path, "-o", "json"}, flags...)...)
	e.Await("pod/" + instance)
	return run
}

func TestSecretCreatedDuringTheRunIsRefusedAndNeverDeleted(t *testing.T) {
	ours := secretWith("db", "stringData: {password: from-the-input}")
	for _, tt := range []struct {
		name, input    string
		recordedBefore bool
	}{
		{name: "new to the instance", input: ours},
		{name: "deleted by hand before", input: ours, recordedBefore: true},
		{name: "create-only", input: secretWith("db, annotations: {berth.dev/create-only: enabled}", "stringData: {password: from-the-input}")},
		{name: "no field in common", input: secretWith("db", "stringData: {token: from-the-input}")},
	} {
		t.Run(tt.name, func(t *testing.T) {
			e := setup(t)
			if tt.recordedBefore {
				applyShop(e, tt.input).Exits(0)
				e.Delete("secret/db")
			}
			run := startBehindAWave(e, "shop", tt.input)
			e.Apply("kubectl", secretWith("db", "stringData: {password: made-by-hand}"))
			version := e.Get("secret/db").GetResourceVersion()
			finishPod(e, "shop", "Succeeded")

			result := run.Wait().Exits(1).Says(`Secret/(\S+/)?db`, "--overwrite-ownership")
			if action, _ := reportEntry(t, result, "Secret/db"); action == "created" {
				t.Errorf("the Secret is reported as created by %s", result)
			}
			e.Berth("apply", "shop", "-f", "shop.yaml").Exits(1).Says("--overwrite-ownership")
			applyShop(e, remainder).Exits(0)
			e.Berth("delete", "shop").Exits(0)
			expectField(t, e, "secret/db", ".metadata.resourceVersion", version)
		})
	}
}

func TestOnlyOneOfTwoInstancesCreatesAnObject(t *testing.T) {
	e := setup(t)
	first := startBehindAWave(e, "first", markedConfigMap("shared", "first", ""))
	second := startBehindAWave(e, "second", markedConfigMap("shared", "second", ""))
	finishPod(e, "first", "Succeeded")
	expectReported(t, first.Wait().Exits(0), "ConfigMap/shared", "created")
	finishPod(e, "second", "Succeeded")
	second.Wait().Exits(1).Says(`ConfigMap/(\S+/)?shared.*\bfirst\b`, "--overwrite-ownership")

	e.Berth("delete", "second").Exits(0)
	expectField(t, e, "configmap/shared", ".data.v", "first")
	e.Berth("status", "first").Exits(0)
}

func TestObjectCreatedDuringTheRunCanBeAdopted(t *testing.T) {
	e := setup(t)
	run := startBehindAWave(e, "shop", markedConfigMap("shared", "ours", ""), "--overwrite-ownership")
	e.Apply("kubectl", markedConfigMap("shared", "theirs", ""))
	finishPod(e, "shop", "Succeeded")
	result := run.Wait()
	if result.Code == 1 {
		// The run may refuse an adoption that it has not validated, and leave it to the next.
		result = e.Berth("apply", "shop", "-f", "shop.yaml", "--overwrite-ownership", "-o", "json")
	}
	expectReported(t, result.Exits(0), "ConfigMap/shared", "adopted")
	expectField(t, e, "configmap/shared", ".data.v", "ours")
}

func TestCreationCostsOneDryRunAndOneWrite(t *testing.T) {
	e := setup(t)
	applyShop(e, markedConfigMap("fresh", "1", "")).Exits(0)
	requests := e.Requests().Resource("configmaps").Where(func(r harness.Request) bool { return r.Verb != "list" && r.Verb != "watch" })
	if len(requests) != 2 {
		t.Errorf("sent:\n%s", requests)
	}
}
