package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// These tests hold each hook annotation to what its own tool, Helm or Argo CD, does with it.

func TestArgoCDHookOutranksHelmHookOnOneJob(t *testing.T) {
	t.Parallel()
	for name, tt := range map[string]struct {
		helm, argo string
		order      []string
	}{
		"PreSync":    {helm: "post-install,post-upgrade", argo: "PreSync", order: []string{"hook", "main"}},
		"PostSync":   {helm: "pre-install,pre-upgrade", argo: "PostSync", order: []string{"main", "hook"}},
		"Sync":       {helm: "pre-install,pre-upgrade", argo: "Sync", order: []string{"main", "hook"}},
		"same phase": {helm: "pre-install,pre-upgrade", argo: "PreSync", order: []string{"hook", "main"}},
		"Skip":       {helm: "pre-install,pre-upgrade", argo: "Skip", order: []string{"main"}},
	} {
		t.Run(name, func(t *testing.T) {
			e := setup(t)
			jobs := openJobLedger(t, e)
			hook := jobRunning("hook", fmt.Sprintf(`name: hook, annotations: {helm.sh/hook: %q, argocd.argoproj.io/hook: %s, argocd.argoproj.io/sync-wave: "1"}`, tt.helm, tt.argo), "")
			var want []string
			for version := range 2 {
				applyShop(e, hook+jobRunning("main", fmt.Sprint("name: main-", version), "")).Exits(0)
				want = append(want, tt.order...)
				jobs.expectCreated(want...)
			}
		})
	}
}

func TestHelmHookForTwoEventsRunsAtBoth(t *testing.T) {
	e := setup(t)
	jobs := openJobLedger(t, e)
	applyShop(e, jobRunning("hook", `name: hook, annotations: {helm.sh/hook: "pre-install,post-install"}`, "")+jobRunning("main", "name: main", "")).Exits(0)
	jobs.expectCreated("hook", "main", "hook")
}

// hookDeployment is a Deployment that becomes ready only when the test says so.
func hookDeployment(annotations string) string {
	return strings.Replace(probedWorkload("Deployment", "helper", "manual", "", ""), "{name: helper}", "{name: helper, annotations: {"+annotations+"}}", 1)
}

func TestHelmHookThatIsNoJobOrPodIsNotAwaited(t *testing.T) {
	t.Parallel()
	for name, hook := range map[string]string{
		"Deployment":    hookDeployment("helm.sh/hook: pre-install"),
		"post hook":     hookDeployment("helm.sh/hook: post-install"),
		"load balancer": "---\n{apiVersion: v1, kind: Service, metadata: {name: helper, annotations: {helm.sh/hook: pre-install}}, spec: {type: LoadBalancer, allocateLoadBalancerNodePorts: false, ports: [{port: 80}]}}\n",
		"PVC before its PV": `---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: helper, annotations: {helm.sh/hook: pre-install}}
spec: {storageClassName: $NS, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: $NS}
spec: {storageClassName: $NS, capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce], hostPath: {path: /unused}}
`,
	} {
		t.Run(name, func(t *testing.T) {
			e := setup(t)
			applyShop(e, settingsAt(1)+hook, "--timeout=30s").Exits(0)
			expectSettingsAt(t, e, 1)
			expectEqual(t, "the hook was written", slices.Contains(appliedNames(e), "helper"), true)
			e.Berth("status", "shop").Exits(0)
		})
	}
}

func TestArgoCDHookOfAnyKindIsAwaited(t *testing.T) {
	e := setup(t)
	run := startApply(e, settingsAt(1)+hookDeployment("argocd.argoproj.io/hook: PreSync"))
	run.AwaitOutput("Deployment/helper.* pending")
	pod := e.AwaitPod("app=helper")
	expectEqual(t, "the run went on without its hook", e.Exists("configmap/settings"), false)
	setContainer(e, pod, true, containerUp)
	run.Wait().Exits(0)
}

func TestHooksOfDifferentEventsMayShareAName(t *testing.T) {
	t.Parallel()
	for name, tt := range map[string]struct {
		key    string
		events []string
		// want are the Jobs of an install, an upgrade and a rollback. Each runs its event as its image.
		want string
	}{
		"install and upgrade":  {"helm.sh/hook", []string{"pre-install", "pre-upgrade"}, "pre-install pre-upgrade"},
		"before and after":     {"helm.sh/hook", []string{"post-upgrade", "pre-upgrade"}, "pre-upgrade post-upgrade"},
		"upgrade and rollback": {"helm.sh/hook", []string{"pre-rollback", "post-upgrade"}, "post-upgrade pre-rollback"},
		"delete and test":      {"helm.sh/hook", []string{"pre-delete", "post-install", "test"}, "post-install"},
		"Argo CD":              {"argocd.argoproj.io/hook", []string{"PostSync", "PreSync"}, "presync postsync presync postsync"},
	} {
		t.Run(name, func(t *testing.T) {
			e := setup(t)
			jobs := openJobLedger(t, e)
			var hooks strings.Builder
			for _, event := range tt.events {
				hooks.WriteString(jobRunning(strings.ToLower(event), fmt.Sprintf("name: hook, annotations: {%s: %s}", tt.key, event), ""))
			}
			for version := range 2 {
				applyShop(e, settingsAt(version)+hooks.String()).Exits(0)
				applyShop(e, settingsAt(version)+hooks.String()).Exits(0)
				expectNoWrite(t, e)
			}
			e.Berth("rollback", "shop").Exits(0)
			jobs.expectCreated(strings.Fields(tt.want)...)
			e.Berth("delete", "shop").Exits(0)
			expectSet(t, "Jobs", namesOf(e, "jobs", ""))
		})
	}
}

func TestJobsThatAreNoHooksMayNotShareAName(t *testing.T) {
	e := setup(t)
	applyShop(e, jobRunning("one", "name: twin", "")+jobRunning("two", "name: twin", "")).Exits(1).Says("twin")
	expectNoWrite(t, e)
}

func TestWeightThatIsNoIntegerCountsAsZero(t *testing.T) {
	t.Parallel()
	for name, tt := range map[string]struct{ hook, key, weight string }{
		"empty":     {"helm.sh/hook: pre-install", "helm.sh/hook-weight", ""},
		"fraction":  {"helm.sh/hook: pre-install", "helm.sh/hook-weight", "5.5"},
		"word":      {"helm.sh/hook: pre-install", "helm.sh/hook-weight", "last"},
		"sync wave": {"argocd.argoproj.io/hook: PreSync", "argocd.argoproj.io/sync-wave", "5.5"},
	} {
		t.Run(name, func(t *testing.T) {
			e := setup(t)
			hook := func(name, weight string) string {
				return markedConfigMap(name, "1", fmt.Sprintf("%s, %s: %q", tt.hook, tt.key, weight))
			}
			applyShop(e, settingsAt(1)+hook("after", "1")+hook("odd", tt.weight)+hook("before", "-1")).Exits(0)
			expectApplied(t, e, "before", "odd", "after", "settings")
		})
	}
}

func TestOwnWaveThatIsNoIntegerIsRefused(t *testing.T) {
	e := setup(t)
	applyShop(e, markedConfigMap("odd", "1", `berth.dev/wave: "5.5"`)).Exits(1).Says("berth.dev/wave")
	expectNoWrite(t, e)
}

func TestUnknownDeletePolicyIsIgnored(t *testing.T) {
	e := setup(t)
	helm := func(name, policy string) string {
		return markedConfigMap(name, "1", fmt.Sprintf("helm.sh/hook: pre-install, helm.sh/hook-delete-policy: %q", policy))
	}
	argo := func(name, policy string) string {
		return markedConfigMap(name, "1", fmt.Sprintf("argocd.argoproj.io/hook: PreSync, argocd.argoproj.io/hook-delete-policy: %q", policy))
	}
	applyShop(e, settingsAt(1)+
		helm("helm-empty", "")+helm("helm-misspelt", "hook-success")+helm("helm-in-argo-words", "HookSucceeded")+
		helm("helm-among-others", "never, Hook-Succeeded,")+
		argo("argo-empty", "")+argo("argo-in-helm-words", "hook-succeeded")+
		argo("argo-among-others", "Never, HookSucceeded,")).Exits(0)
	expectSet(t, "live", liveHolding(t, e, "shop").names(),
		"settings", "helm-empty", "helm-misspelt", "helm-in-argo-words", "argo-empty", "argo-in-helm-words")
}

func TestHookOfAnUnknownEventIsSkippedAndNamed(t *testing.T) {
	e := setup(t)
	input := settingsAt(1) + markedConfigMap("helm", "1", "helm.sh/hook: pre-instal") + markedConfigMap("argo", "1", "argocd.argoproj.io/hook: BeforeSync")
	report := applyShop(e, input, "-o", "json").Exits(0).Report()
	expectSet(t, "skipped", report.WithAction("skipped"), "ConfigMap/helm", "ConfigMap/argo")
	expectApplied(t, e, "settings")
}
