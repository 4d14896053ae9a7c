package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"berth.dev/berth/e2e/rig"
)

func instanceOf(e *rig.Env, ref string) string {
	return e.Field(ref, `.metadata.labels.berth\.dev/instance`)
}

func TestObjectMovesWithinABundleUnharmed(t *testing.T) {
	for _, order := range [][]string{{"giver", "taker"}, {"taker", "giver"}} {
		t.Run(order[0]+" first", func(t *testing.T) {
			e := setup(t)
			moving := markedConfigMap("moving", "1", "")
			e.Write("giver.yaml", markedConfigMap("a", "1", "")+moving)
			e.Write("taker.yaml", markedConfigMap("b", "1", ""))
			writeBundle(e, order...)
			e.Berth("bundle", "apply", "-f", "bundle.cue").Exits(0)
			uid := e.Get("configmap/moving").GetUID()

			e.Write("giver.yaml", markedConfigMap("a", "1", ""))
			e.Write("taker.yaml", markedConfigMap("b", "1", "")+moving)
			e.Requests()
			e.Berth("bundle", "apply", "-f", "bundle.cue").Exits(1).Says("belongs to the instance giver")
			expectEqual(t, "writes", len(e.Requests().Writes()), 0)

			e.Berth("bundle", "apply", "-f", "bundle.cue", "--overwrite-ownership").Exits(0)
			e.Berth("bundle", "apply", "-f", "bundle.cue").Exits(0)
			expectEqual(t, "UID", e.Get("configmap/moving").GetUID(), uid)
			expectEqual(t, "owner", instanceOf(e, "configmap/moving"), "taker")
			expectEqual(t, "recorded", recordedNames(t, e, "giver"), []string{"a"})
		})
	}
}

func TestReleaseIsSplitOverABundleUnharmed(t *testing.T) {
	e := setup(t)
	large, small := markedConfigMap("a", "1", "")+markedConfigMap("b", "1", ""), markedConfigMap("c", "1", "")
	likeHelm(t, e, "old", "deployed", (large + small)[4:])
	uid := e.Get("configmap/c").GetUID()
	e.Write("large.yaml", large)
	e.Write("small.yaml", small)
	writeBundle(e, "large", "small")
	e.Berth("bundle", "apply", "-f", "bundle.cue", "--overwrite-ownership").Exits(0)
	expectEqual(t, "UID", e.Get("configmap/c").GetUID(), uid)
	expectEqual(t, "owner", instanceOf(e, "configmap/c"), "small")
}

func TestNamesakeInAnotherNamespaceIsNotTakenOver(t *testing.T) {
	e := setup(t)
	record := likeHelm(t, e, "shop", "deployed", legacyApp+legacyExtra)
	e.Pipe(legacyExtra, "apply", "shop", "-n", "$NS-staging", "-f", "-", "--overwrite-ownership").Exits(0).Says("only 1 of the 5 objects")
	if !e.Exists(record) || !e.Exists("deployment/web") {
		t.Error("the release of the same name was pruned")
	}
}

func TestRollbackOnFailureKeepsWhatTheRunAdopted(t *testing.T) {
	e := setup(t)
	own, found := markedConfigMap("own", "1", ""), markedConfigMap("found", "1", "")
	applyText(e, "shop", own).Exits(0)
	e.Apply("admin", found)
	applyText(e, "shop", own+found+onePod("broken", "fail", ""), "--overwrite-ownership", "--rollback-on-failure").Exits(3)
	if !e.Exists("configmap/found") {
		t.Error("the rollback deleted what was there before the run")
	}
	e.AwaitGone("pod/broken")
}

func TestResourceOfACRDThatServesNothingStaysRecorded(t *testing.T) {
	e := setup(t)
	rest, definition := markedConfigMap("a", "1", ""), hullDefinition("hidden", "v1")
	applyText(e, "shop", rest+definition+hull("hidden", "name: hidden")).Exits(0)
	applyText(e, "shop", rest+strings.Replace(definition, "served: true", "served: false", 1), "--prune=false").Exits(0)
	e.Eventually(func() error {
		result := applyText(e, "shop", rest, "--dry-run")
		if !strings.Contains(result.String(), "serves no version") {
			return fmt.Errorf("%s", result)
		}
		return nil
	})
	applyText(e, "shop", rest, "--include-protected").Exits(0)
	e.Berth("inspect", "resources", "shop").Exits(0).Says("Hull/hidden")
	e.Berth("delete", "shop").Exits(1).Says("serves no version")
}

func TestPodHookIsAwaitedAndOutlivesAnInterruptedRun(t *testing.T) {
	e := setup(t)
	e.Write("app.yaml", markedConfigMap("script", "1", `helm.sh/hook: pre-install, helm.sh/hook-weight: "-1"`)+markedConfigMap("main", "1", "")+
		onePod("migrate", "manual", `helm.sh/hook: pre-install, helm.sh/hook-delete-policy: hook-succeeded`))
	first := e.Start("apply", "shop", "-f", "app.yaml")
	first.AwaitOutput("Pod/migrate created, pending")
	first.Signal(os.Interrupt)
	first.Wait().Exits(130)

	e.Requests()
	second := e.Start("apply", "shop", "-f", "app.yaml")
	second.AwaitOutput("Pod/migrate .*pending")
	if e.Exists("configmap/main") {
		t.Error("the run went on before its hook had ended")
	}
	finishPod(e, "migrate", "Succeeded")
	second.Wait().Exits(0)
	expectApplied(t, e, "main")
	e.AwaitGone("pod/migrate")
	e.Berth("status", "shop").Exits(0)
}

func TestMarkedHooksAreNotRecreated(t *testing.T) {
	e := setup(t)
	chart := func(value string) string {
		const hook = `helm.sh/hook: "pre-install,pre-upgrade", `
		return markedConfigMap("kept", value, hook+"berth.dev/prune: disabled") + markedConfigMap("once", value, hook+"berth.dev/create-only: enabled")
	}
	applyText(e, "shop", chart("1")).Exits(0)
	e.Requests()
	applyText(e, "shop", chart("2")).Exits(0)
	expectEqual(t, "deletions", len(e.Requests().Verb("delete").Resource("configmaps")), 0)
	expectField(t, e, "configmap/kept", ".data.v", "2")
	expectField(t, e, "configmap/once", ".data.v", "1")
}

func TestObjectIsRecreatedUnderAFullQuota(t *testing.T) {
	e := setup(t)
	applyText(e, "shop", hookJob("once", "ok", "")).Exits(0)
	e.Apply("admin", "{apiVersion: v1, kind: ResourceQuota, metadata: {name: q}, spec: {hard: {count/jobs.batch: 1}}}")
	e.AwaitField("resourcequota/q", `.status.used.count/jobs\.batch`, "1")
	applyText(e, "shop", hookJob("once", "ok:2", ""), "--force").Exits(0)
	expectField(t, e, "job/once", ".spec.template.spec.containers[0].image", "registry.example/ok:2")
}

func TestUnchangedInstanceIsNotAwaitedAfterAnEarlierOneFails(t *testing.T) {
	e := setup(t)
	e.Write("first.yaml", onePod("first", "manual", ""))
	e.Write("second.yaml", onePod("second", "manual", ""))
	writeBundle(e, "first", "second")
	e.Berth("bundle", "apply", "-f", "bundle.cue", "--wait=false").Exits(0)
	first := e.Start("bundle", "apply", "-f", "bundle.cue")
	first.AwaitOutput("Pod/second .*pending")
	finishPod(e, "first", "Failed")
	first.Wait().Exits(3).Says("stopped before its turn")
}

func TestNamespaceStaysForAnotherInstanceOfTheBundle(t *testing.T) {
	e := setup(t)
	own := markedConfigMap("a", "1", "")
	e.Write("giver.yaml", own+"---\n{apiVersion: v1, kind: Namespace, metadata: {name: $NS-x}}\n")
	e.Write("user.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: b, namespace: $NS-x}}")
	writeBundle(e, "giver", "user")
	e.Berth("bundle", "apply", "-f", "bundle.cue").Exits(0)
	e.Write("giver.yaml", own)
	e.Berth("bundle", "apply", "-f", "bundle.cue", "--include-protected").Exits(0).Says("the instance user has objects in it")
	expectField(t, e, "namespace/$NS-x", ".status.phase", "Active")
}

func TestStatusFollowsAHookThatWasNotWaitedFor(t *testing.T) {
	e := setup(t)
	applyText(e, "shop", markedConfigMap("main", "1", "")+onePod("verify", "manual", "helm.sh/hook: post-install"), "--wait=false").Exits(0)
	e.Berth("status", "shop").Exits(4)
	finishPod(e, "verify", "Failed")
	e.Berth("status", "shop").Exits(3)
	e.Delete("pod/verify")
	e.AwaitGone("pod/verify")
	e.Berth("status", "shop").Exits(0)
}
