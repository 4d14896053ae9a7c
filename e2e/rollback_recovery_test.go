package e2e

import (
	"fmt"
	"strings"
	"testing"

	"berth.dev/berth/e2e/rig"
)

func TestRollbackOnFailureKeepsTheFailedJobAndItsPod(t *testing.T) {
	t.Parallel()
	for name, tt := range map[string]struct {
		annotations string
		// inFirst says that the revision to go back to has a Job of the same name.
		inFirst bool
	}{
		"new Job":          {},
		"replaced Job":     {annotations: "berth.dev/force: enabled", inFirst: true},
		"new upgrade hook": {annotations: "helm.sh/hook: pre-upgrade"},
		"upgrade hook":     {annotations: `helm.sh/hook: "pre-install,pre-upgrade"`, inFirst: true},
		"PreSync":          {annotations: "argocd.argoproj.io/hook: PreSync", inFirst: true},
	} {
		t.Run(name, func(t *testing.T) {
			e := setup(t)
			job := func(image string) string {
				return jobRunning(image, "name: migrate, annotations: {"+tt.annotations+"}", "")
			}
			first := settingsAt(1)
			if tt.inFirst {
				first += job("migrate:1")
			}
			applyShop(e, first).Exits(0)

			run := applyShop(e, settingsAt(2)+job("migrate:fail"), "--rollback-on-failure").Exits(3).Says("Job/migrate")
			expectSettingsAt(t, e, 1)
			expectField(t, e, "job/migrate", ".spec.template.spec.containers[0].image", "migrate:fail")
			expectField(t, e, "job/migrate", ".metadata.deletionTimestamp", "")
			pod := e.AwaitPod("batch.kubernetes.io/controller-uid=" + e.Field("job/migrate", ".metadata.uid"))
			run.Says("next: .*" + strings.TrimPrefix(pod, "pod/"))
			e.Berth("status", "shop").Exits(0)
			e.Berth("inspect", "resources", "shop").Exits(0).Says("Job/migrate")

			// What was kept is not in the way of the fix.
			applyShop(e, settingsAt(3)+job("migrate:3")).Exits(0)
			expectField(t, e, "job/migrate", ".status.succeeded", "1")
			e.AwaitGone(pod)
		})
	}
}

func TestFailedJobThatARollbackKeptIsNotOrphaned(t *testing.T) {
	t.Parallel()
	for name, next := range map[string]func(*rig.Env) rig.Result{
		"next revision": func(e *rig.Env) rig.Result { return applyShop(e, settingsAt(3)) },
		"delete":        func(e *rig.Env) rig.Result { return e.Berth("delete", "shop") },
	} {
		t.Run(name, func(t *testing.T) {
			e := setup(t)
			applyShop(e, settingsAt(1)).Exits(0)
			applyShop(e, settingsAt(2)+jobRunning("fail", "name: migrate", "")+holdingOf("2", "extra").yaml(), "--rollback-on-failure").Exits(3)
			expectEqual(t, "live", liveHolding(t, e, "shop"), holdingOf("1", "settings"))
			e.Get("job/migrate")
			next(e).Exits(0)
			expectSet(t, "Jobs", namesOf(e, "jobs", ""))
		})
	}
}

func TestRollbackOnFailureHonoursThePolicyOfAFailedHook(t *testing.T) {
	e := setup(t)
	applyShop(e, settingsAt(1)).Exits(0)
	hook := hookJob("migrate", "fail", "helm.sh/hook: pre-upgrade, helm.sh/hook-delete-policy: hook-failed")
	applyShop(e, settingsAt(2)+hook, "--rollback-on-failure").Exits(3)
	e.AwaitGone("job/migrate")
}

func TestRollbackFreesAStatefulSetFromAPodThatNeverBecameReady(t *testing.T) {
	t.Parallel()
	set := func(image string) string { return probedWorkload("StatefulSet", "db", image, "replicas: 2,", "") }
	const image = ".spec.containers[0].image"
	byCommand := func(broken string) func(*rig.Env) {
		return func(e *rig.Env) {
			applyShop(e, set(broken), "--wait=false").Exits(0)
			e.AwaitField("pod/db-1", image, broken)
			e.Berth("rollback", "shop", "--dry-run").Exits(0)
			e.AwaitField("pod/db-1", image, broken)
			e.Berth("rollback", "shop", "--timeout=45s").Exits(0)
		}
	}
	for name, failAndGoBack := range map[string]func(*rig.Env){
		"crashing":      byCommand("db:crash"),
		"never started": byCommand("db:manual"),
		"on failure": func(e *rig.Env) {
			applyShop(e, set("db:missing"), "--rollback-on-failure", "--grace=3s", "--timeout=45s").Exits(3)
		},
	} {
		t.Run(name, func(t *testing.T) {
			e := setup(t)
			applyShop(e, set("db:1")).Exits(0)
			sound := e.Field("pod/db-0", ".metadata.uid")
			failAndGoBack(e)
			expectField(t, e, "pod/db-1", image, "db:1")
			expectField(t, e, "pod/db-0", ".metadata.uid", sound)
			e.Berth("status", "shop").Exits(0)
		})
	}
}

func TestRollbackLeavesReadyPodsToTheStatefulSet(t *testing.T) {
	e := setup(t)
	applyShop(e, probedWorkload("StatefulSet", "db", "db:1", "replicas: 2,", "")).Exits(0)
	applyShop(e, probedWorkload("StatefulSet", "db", "db:2", "replicas: 2,", "")+lateFailure()).Exits(3)
	e.Requests()
	e.Berth("rollback", "shop").Exits(0)
	for _, request := range e.Requests().Writes().Resource("pods") {
		if strings.HasPrefix(request.Name, "db-") {
			t.Errorf("berth sent %s for the ready pod %s", request.Verb, request.Name)
		}
	}
	expectField(t, e, "pod/db-0", ".spec.containers[0].image", "db:1")
}

func TestRollbackRestoresWhatItCanAndNamesTheRest(t *testing.T) {
	t.Parallel()
	const frozen = "---\n{apiVersion: v1, kind: %s, metadata: {name: frozen}, immutable: %t, data: {value: %s}}\n"
	for name, tt := range map[string]struct {
		kind      string
		onFailure bool
	}{
		"ConfigMap":  {kind: "ConfigMap"},
		"Secret":     {kind: "Secret"},
		"on failure": {kind: "ConfigMap", onFailure: true},
	} {
		t.Run(name, func(t *testing.T) {
			e := setup(t)
			applyShop(e, settingsAt(1)+fmt.Sprintf(frozen, tt.kind, false, "b25l")).Exits(0)
			second := settingsAt(2) + fmt.Sprintf(frozen, tt.kind, true, "dHdv")
			var rollback rig.Result
			if tt.onFailure {
				rollback = applyShop(e, second+lateFailure(), "--rollback-on-failure")
			} else {
				applyShop(e, second).Exits(0)
				rollback = e.Berth("rollback", "shop")
			}
			rollback.Says(tt.kind+"/.*frozen", "immutable|cannot be changed")
			expectSettingsAt(t, e, 1)
			expectField(t, e, tt.kind+"/frozen", ".data.value", "dHdv")

			e.Berth("rollback", "shop", "1", "--force").Exits(0)
			expectField(t, e, tt.kind+"/frozen", ".data.value", "b25l")
		})
	}
}

func TestApplyIsStillRefusedWholeForAnImmutableConfigMap(t *testing.T) {
	e := setup(t)
	const frozen = "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: frozen}, immutable: true, data: {value: %s}}\n"
	applyShop(e, settingsAt(1)+fmt.Sprintf(frozen, "one")).Exits(0)
	applyShop(e, settingsAt(2)+fmt.Sprintf(frozen, "two")).Exits(1).Says("ConfigMap/.*frozen")
	expectNoWrite(t, e)
}
