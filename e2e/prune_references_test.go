package e2e

import (
	"strings"
	"testing"
)

func nightlyCronJob(podSpec string) string {
	return `---
{apiVersion: batch/v1, kind: CronJob, metadata: {name: nightly}, spec: {schedule: "0 0 29 2 *", jobTemplate: {spec: {template: {spec: {
  ` + podSpec + `, restartPolicy: Never, containers: [{name: app, image: app}]}}}}}}
`
}

func readersBinding(kind, name string) string {
	return `---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: readers},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ` + kind + `, name: ` + name + `}, subjects: [{kind: ServiceAccount, name: default}]}
`
}

var (
	mountedSecret  = secretWith("needed", "stringData: {token: a-token-for-the-backup}")
	mountingCron   = nightlyCronJob("volumes: [{name: token, secret: {secretName: needed}}]")
	referencedRole = "---\n{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: needed}}\n"
)

func TestWhatTheInputRefersToIsNotPruned(t *testing.T) {
	for _, tt := range []struct{ name, ref, needed, referrerName, referrer string }{
		{"Secret of a CronJob", "Secret/needed", mountedSecret, "nightly", mountingCron},
		{"pull Secret of a CronJob", "Secret/needed", mountedSecret, "nightly", nightlyCronJob("imagePullSecrets: [{name: needed}]")},
		{
			"ServiceAccount of a CronJob", "ServiceAccount/needed", "---\n{apiVersion: v1, kind: ServiceAccount, metadata: {name: needed}}\n",
			"nightly", nightlyCronJob("serviceAccountName: needed"),
		},
		{
			"ConfigMap of a Deployment at zero", "ConfigMap/needed", markedConfigMap("needed", "1", ""),
			"standby", probedWorkload("Deployment", "standby", "app", "replicas: 0,", "volumes: [{name: settings, configMap: {name: needed}}],"),
		},
		{"Role of a binding", "Role/needed", referencedRole, "readers", readersBinding("Role", "needed")},
		{
			"ClusterRole of a binding", "ClusterRole/$NS", "---\n{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: $NS}}\n",
			"readers", readersBinding("ClusterRole", "$NS"),
		},
	} {
		t.Run(tt.name, func(t *testing.T) {
			e := setup(t)
			ref := strings.ReplaceAll(tt.ref, "$NS", e.Namespace)
			applyShop(e, remainder+tt.needed+tt.referrer).Exits(0)

			e.Write("less.yaml", remainder+tt.referrer)
			for _, command := range []string{"diff", "apply", "apply"} {
				expectReported(t, e.Berth(command, "shop", "-f", "less.yaml", "-o", "json").Exits(0), ref, "kept", tt.referrerName)
				expectUndeleted(t, e, ref)
			}
			expectEqual(t, "history after an unchanged apply", shopHistory(e), []string{"1 ready", "2 ready"})

			expectReported(t, applyShop(e, remainder, "-o", "json").Exits(0), ref, "pruned")
			expectDeleted(t, e, ref)
		})
	}
}

func TestPruneFirstKeepsWhatTheInputRefersTo(t *testing.T) {
	e := setup(t)
	applyShop(e, mountedSecret+mountingCron).Exits(0)
	expectReported(t, applyShop(e, mountingCron, "--prune-first", "-o", "json").Exits(0), "Secret/needed", "kept", "nightly")
	expectUndeleted(t, e, "secret/needed")
}

func TestBundleKeepsWhatItsInputRefersToUntilItIsDeleted(t *testing.T) {
	e := setup(t)
	referrers := mountingCron + readersBinding("Role", "needed")
	byBundlePrune.deploy(e, mountedSecret+referencedRole+referrers)
	byBundlePrune.deploy(e, referrers)
	expectUndeleted(t, e, "secret/needed", "role/needed")
	byBundleDelete.remove(e).Exits(0)
	expectDeleted(t, e, "secret/needed", "role/needed")
}

func TestNamesakeOfAReferencedObjectIsPruned(t *testing.T) {
	e := setup(t)
	applyShop(e, mountedSecret+mountingCron+markedConfigMap("needed", "1", "")).Exits(0)
	expectSet(t, "pruned", applyShop(e, mountedSecret+mountingCron, "-o", "json").Exits(0).Report().WithAction("pruned"), "ConfigMap/needed")
}
