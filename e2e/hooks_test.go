package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"berth.dev/berth/e2e/harness"
	"berth.dev/berth/e2e/rig"
)

func hookJob(name, image, annotations string) string {
	return fmt.Sprintf(`---
apiVersion: batch/v1
kind: Job
metadata: {name: %s, annotations: {%s}}
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      containers: [{name: run, image: registry.example/%s}]
`, name, annotations, image)
}

func markedConfigMap(name, value, annotations string) string {
	return fmt.Sprintf("---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, annotations: {%s}}, data: {v: %q}}\n", name, annotations, value)
}

// appliedNames returns the objects that berth has written since the last look, in order.
func appliedNames(e *rig.Env) []string {
	var names []string
	for _, r := range e.Requests().Writes().Verb("patch").Where(func(r harness.Request) bool { return !strings.HasPrefix(r.Name, "berth.") }) {
		names = append(names, r.Name)
	}
	return slices.Compact(names)
}

func expectApplied(t *testing.T, e *rig.Env, want ...string) {
	t.Helper()
	if got := appliedNames(e); !slices.Equal(got, want) {
		t.Errorf("applied %v, want %v", got, want)
	}
}

func TestHooksRunInTheirOrderAndOnTheirOccasion(t *testing.T) {
	e := setup(t)
	chart := func(value string) string {
		return hookJob("smoke", "ok", `helm.sh/hook: test`) +
			hookJob("farewell", "ok", `helm.sh/hook: pre-delete`) +
			hookJob("undo", "ok", `helm.sh/hook: pre-rollback`) +
			hookJob("notify", "ok", `helm.sh/hook: "post-install,post-upgrade", helm.sh/hook-delete-policy: hook-succeeded`) +
			markedConfigMap("main", value, "") +
			hookJob("a-migrate", "ok", `helm.sh/hook: "pre-install, pre-upgrade", helm.sh/hook-weight: "5"`) +
			markedConfigMap("z-password", value, `helm.sh/hook: pre-install, helm.sh/hook-weight: "-1"`)
	}
	e.Pipe(chart("1"), "apply", "shop", "-f", "-").Exits(0)
	expectApplied(t, e, "z-password", "a-migrate", "main", "notify")
	if e.Exists("job/notify") || !e.Exists("job/a-migrate") {
		t.Error("the delete policies did not hold")
	}
	e.Berth("status", "shop").Exits(0)

	e.Pipe(chart("1"), "apply", "shop", "-f", "-").Exits(0)
	if writes := e.Requests().Writes(); len(writes) > 0 {
		t.Errorf("an unchanged instance that passed wrote:\n%s", writes)
	}

	first := e.Get("job/a-migrate").GetUID()
	e.Pipe(chart("2"), "apply", "shop", "-f", "-").Exits(0)
	expectApplied(t, e, "a-migrate", "main", "notify")
	if e.Get("job/a-migrate").GetUID() == first || e.Field("configmap/z-password", ".data.v") != "1" {
		t.Error("the upgrade hook did not run afresh, or the install hook's object was touched")
	}

	e.Berth("rollback", "shop").Exits(0)
	expectApplied(t, e, "undo", "main")
	e.Berth("delete", "shop").Exits(0)
	if left := append(e.List("jobs", ""), e.List("configmaps", "berth.dev/instance")...); len(left) > 0 {
		t.Errorf("%s outlived the instance", left[0].GetName())
	}
}

func TestFailedHookStopsTheRunAndIsTriedAgain(t *testing.T) {
	e := setup(t)
	chart := func(image string) string {
		return markedConfigMap("password", "made once", `helm.sh/hook: pre-install`) + markedConfigMap("main", "1", "") +
			hookJob("migrate", image, `helm.sh/hook: pre-install, helm.sh/hook-delete-policy: hook-failed`)
	}
	e.Pipe(chart("fail"), "apply", "shop", "-f", "-").Exits(3).Says("Job/migrate", "code 3")
	if e.Exists("configmap/main") || e.Exists("job/migrate") {
		t.Error("the run went on after its hook failed, or kept the hook")
	}
	e.Berth("status", "shop").Exits(3)
	e.Requests()
	e.Pipe(chart("ok"), "apply", "shop", "-f", "-").Exits(0)
	expectApplied(t, e, "migrate", "main")
}

func TestArgoPhasesOutrankWaves(t *testing.T) {
	e := setup(t)
	input := hookJob("after", "ok", `argocd.argoproj.io/hook: PostSync, argocd.argoproj.io/sync-wave: "-9"`) +
		markedConfigMap("second", "1", `argocd.argoproj.io/sync-wave: "1"`) +
		markedConfigMap("first", "1", `argocd.argoproj.io/sync-wave: "-1"`) +
		markedConfigMap("never", "1", `argocd.argoproj.io/hook: Skip`) +
		strings.Replace(hookJob("before-", "ok", `argocd.argoproj.io/hook: PreSync, argocd.argoproj.io/sync-wave: "9"`), "{name: before-", "{generateName: before-", 1)
	e.Pipe(input, "apply", "shop", "-f", "-").Exits(0)
	if got := appliedNames(e); len(got) != 4 || !strings.HasPrefix(got[0], "before-") || !slices.Equal(got[1:], []string{"first", "second", "after"}) {
		t.Errorf("applied %v", got)
	}
	e.Pipe(input, "apply", "shop", "-f", "-").Exits(0)
	if writes := e.Requests().Writes(); len(writes) > 0 {
		t.Errorf("an unchanged instance that passed wrote:\n%s", writes)
	}
}

func TestTakeoverCountsAsAnUpgrade(t *testing.T) {
	e := setup(t)
	likeHelm(t, e, "shop", "deployed", legacyExtra[4:])
	input := legacyExtra + markedConfigMap("seed", "1", `helm.sh/hook: pre-install`) + markedConfigMap("migrate", "1", `helm.sh/hook: pre-upgrade`)
	e.Pipe(input, "apply", "shop", "-f", "-", "--overwrite-ownership").Exits(0)
	if e.Exists("configmap/seed") || !e.Exists("configmap/migrate") {
		t.Error("the takeover ran the install hook, or not the upgrade hook")
	}
}

func TestKappChangeRulesOrderWrites(t *testing.T) {
	e := setup(t)
	e.Pipe("{apiVersion: kapp.k14s.io/v1alpha1, kind: Config, minimumRequiredVersion: 0.23.0}\n"+
		markedConfigMap("last", "1", `kapp.k14s.io/change-rule.db: upsert after upserting shop/migrate`)+
		hookJob("migrate", "ok", `kapp.k14s.io/change-group: "shop/{name}"`)+
		markedConfigMap("first", "1", `kapp.k14s.io/change-rule: upsert before upserting shop/migrate`)+
		markedConfigMap("stub", "1", `kapp.k14s.io/noop: ""`), "apply", "shop", "-f", "-").Exits(0)
	expectApplied(t, e, "first", "migrate", "last")
	e.Pipe(markedConfigMap("app", "1", `kapp.k14s.io/versioned: ""`), "apply", "shop", "-f", "-").Exits(1).Says(`stdin:2: .*kapp.k14s.io/versioned`)
}
