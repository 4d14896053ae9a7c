package e2e

import (
	"fmt"
	"testing"

	"berth.dev/berth/e2e/rig"
)

// ownedBy is the metadata by which the garbage collector deletes an object along with owner.
func ownedBy(e *rig.Env, owner string) string {
	live := e.Get(owner)
	return fmt.Sprintf("ownerReferences: [{apiVersion: %s, kind: %s, name: %s, uid: %q}]", live.GetAPIVersion(), live.GetKind(), live.GetName(), live.GetUID())
}

// addOwnedPVC creates the PVC "ledger", as an operator does for owner.
func addOwnedPVC(e *rig.Env, owner string) {
	e.Apply("operator", `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: ledger, `+ownedBy(e, owner)+`},
  spec: {storageClassName: "", selector: {matchLabels: {for: $NS}}, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`)
}

const (
	operatedDatabase    = "---\n{apiVersion: $NS.test/v1, kind: Database, metadata: {name: main}}\n"
	operatedDatabaseRef = "databases.$NS.test/main"
)

func TestOwnerOfAPVCIsProtectedLikeThePVC(t *testing.T) {
	for _, command := range []removalCommand{byPrune, byDelete, byBundlePrune, byBundleDelete} {
		t.Run(command.name, func(t *testing.T) {
			e := setup(t)
			installKind(e, "$NS.test", "Database", false)
			command.deploy(e, operatedDatabase)
			addOwnedPVC(e, operatedDatabaseRef)

			expectReported(t, command.remove(e, "--dry-run", "-o", "json").Exits(0).Says("ledger"), "Database/main", "kept")
			command.remove(e, "--dry-run").Exits(0).Says("ledger", "--include-protected")
			expectReported(t, command.remove(e, "-o", "json").Exits(0).Says("ledger"), "Database/main", "kept")
			expectUndeleted(t, e, operatedDatabaseRef, "persistentvolumeclaim/ledger")

			command.deploy(e, operatedDatabase)
			command.remove(e, "--include-protected", "--dry-run").Exits(0).Says("ledger")
			command.remove(e, "--include-protected").Exits(0).Says("ledger")
			expectDeleted(t, e, operatedDatabaseRef)
		})
	}
}

func TestOwnerOfAPVCIsFoundThroughItsStatefulSet(t *testing.T) {
	e := setup(t)
	installKind(e, "$NS.test", "Database", false)
	byPrune.deploy(e, operatedDatabase)
	e.Apply("operator", `{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: main, `+ownedBy(e, operatedDatabaseRef)+`},
  spec: {replicas: 0, selector: {matchLabels: {app: db}}, template: {metadata: {labels: {app: db}}, spec: {containers: [{name: app, image: app}]}}}}`)
	addOwnedPVC(e, "statefulset/main")

	for _, command := range []removalCommand{byPrune, byDelete} {
		command.remove(e).Exits(0).Says("ledger")
		expectUndeleted(t, e, operatedDatabaseRef, "persistentvolumeclaim/ledger")
	}
}

func TestBuiltInOwnerOfAPVCIsProtectedToo(t *testing.T) {
	e := setup(t)
	byPrune.deploy(e, markedConfigMap("anchor", "1", "")+markedConfigMap("plain", "1", ""))
	addOwnedPVC(e, "configmap/anchor")

	result := byPrune.remove(e, "-o", "json").Exits(0)
	expectReported(t, result, "ConfigMap/anchor", "kept", "ledger")
	expectReported(t, result, "ConfigMap/plain", "pruned")
	byPrune.remove(e).Exits(0)
	expectEqual(t, "history after an unchanged apply", shopHistory(e), []string{"1 ready", "2 ready"})
	expectUndeleted(t, e, "configmap/anchor", "persistentvolumeclaim/ledger")
}

func TestOwnerOfAPVCIsPrunedIfItsAnnotationAllowsThat(t *testing.T) {
	e := setup(t)
	byPrune.deploy(e, markedConfigMap("anchor", "1", "berth.dev/prune: enabled"))
	addOwnedPVC(e, "configmap/anchor")
	byPrune.remove(e).Exits(0).Says("ledger")
	expectDeleted(t, e, "configmap/anchor")
}

func statefulSetWithPVC(whenDeleted string) string {
	return probedWorkload("StatefulSet", "db", "app", `persistentVolumeClaimRetentionPolicy: {whenDeleted: `+whenDeleted+`},
  volumeClaimTemplates: [{metadata: {name: data}, spec: {storageClassName: "", selector: {matchLabels: {for: $NS}}, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}],`, "")
}

func TestStatefulSetThatDeletesItsPVCsIsDeletedAndNamesThem(t *testing.T) {
	for _, command := range []removalCommand{byPrune, byDelete} {
		t.Run(command.name, func(t *testing.T) {
			e := setup(t)
			command.deploy(e, statefulSetWithPVC("Delete"), "--wait=false")
			e.AwaitField("persistentvolumeclaim/data-db-0", ".metadata.ownerReferences[0].kind", "StatefulSet")

			command.remove(e, "--dry-run").Exits(0).Says("data-db-0")
			expectReported(t, command.remove(e, "-o", "json").Exits(0).Says("data-db-0"), "StatefulSet/db", "pruned")
			e.AwaitGone("persistentvolumeclaim/data-db-0")
		})
	}
}

func TestStatefulSetThatRetainsItsPVCsIsPruned(t *testing.T) {
	e := setup(t)
	byPrune.deploy(e, statefulSetWithPVC("Retain"), "--wait=false")
	e.Await("persistentvolumeclaim/data-db-0")
	expectReported(t, byPrune.remove(e, "-o", "json").Exits(0), "StatefulSet/db", "pruned")
	expectUndeleted(t, e, "persistentvolumeclaim/data-db-0")
}

func TestEphemeralVolumesProtectNoWorkload(t *testing.T) {
	e := setup(t)
	const volumes = `volumes: [{name: scratch, ephemeral: {volumeClaimTemplate: {spec: {storageClassName: "", selector: {matchLabels: {for: $NS}}, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}}}],`
	byPrune.deploy(e, probedWorkload("Deployment", "web", "app", "", volumes)+
		"---\n{apiVersion: v1, kind: Pod, metadata: {name: solo}, spec: {"+volumes+" containers: [{name: app, image: app}]}}\n", "--wait=false")
	e.Eventually(func() error {
		if pvcs := e.List("persistentvolumeclaims", ""); len(pvcs) != 2 {
			return fmt.Errorf("there are %d PVCs, want one for each pod", len(pvcs))
		}
		return nil
	})
	expectSet(t, "pruned", byPrune.remove(e, "-o", "json").Exits(0).Report().WithAction("pruned"), "Deployment/web", "Pod/solo")
}

func TestReportSaysThatPVCsCouldNotBeChecked(t *testing.T) {
	for _, command := range []removalCommand{byPrune, byDelete} {
		t.Run(command.name, func(t *testing.T) {
			e := setup(t, rig.WithRole(rig.Rule("*", "", "secrets,configmaps")))
			installKind(e, "$NS.test", "Database", false)
			e.Grant(e.Namespace, rig.Rule("*", e.Namespace+".test", "databases"))
			command.deploy(e, operatedDatabase)

			const pvcs = `(?i)\bPVCs?\b|persistentvolumeclaim`
			command.remove(e, "--dry-run").Exits(0).Says(pvcs)
			command.remove(e).Exits(0).Says(pvcs)
		})
	}
}
