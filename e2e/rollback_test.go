package e2e

import (
	"fmt"
	"testing"

	"berth.dev/berth/e2e/rig"
)

func TestRollbackReturnsToARevisionThatPassed(t *testing.T) {
	e := setup(t)
	version := func(n string) holding { return holdingOf(n, "shared", "only-"+n) }
	e.Berth("rollback", "shop").Exits(1).Says(`no instance "shop"`)
	applyText(e, "shop", version("1").yaml()).Exits(0)
	e.Berth("rollback", "shop").Exits(1).Says("no earlier revision that passed")
	applyText(e, "shop", version("2").yaml()).Exits(0)
	applyText(e, "shop", version("3").yaml()+doomedPod).Exits(3)
	applyText(e, "shop", version("4").yaml()+doomedPod, "--wait=false", "--dry-run").Exits(0)
	e.Berth("rollback", "shop", "9").Exits(1).Says("no revision 9", "berth history shop")
	e.Berth("rollback", "shop", "--dry-run").Exits(0)

	e.Berth("rollback", "shop").Exits(0)
	expectSettled(t, e, "shop", version("2"))
	e.Berth("rollback", "shop", "3").Exits(3).Says("Pod/doomed")
	e.Berth("rollback", "shop", "1").Exits(0)
	expectSettled(t, e, "shop", version("1"))
	expectEqual(t, "history", shopHistory(e), []string{"1 ready", "2 ready", "3 failed", "4 ready", "5 failed", "6 ready"})
	e.Berth("history", "shop").Exits(0).Says(`^4 .*roll.*2`)
}

func TestRollbackOnFailureStillFails(t *testing.T) {
	e := setup(t)
	applyText(e, "shop", holdingOf("1", "a").yaml()).Exits(0)
	applyText(e, "shop", holdingOf("2", "a", "b").yaml()+doomedPod, "--rollback-on-failure").Exits(3).Says("Pod/doomed", "code 3", "roll.*revision 1")
	expectSettled(t, e, "shop", holdingOf("1", "a"))

	// The first run has used up its time, and the rollback has its own.
	var report struct {
		rig.Report

		Rollback rig.Report `json:"rollback"`
	}
	applyText(e, "shop", holdingOf("2", "a").yaml()+stuckPod, "--rollback-on-failure", "--timeout", "8s", "-o", "json").Exits(4).Decode(&report)
	expectEqual(t, "pending", report.InState("pending"), []string{"Pod/stuck"})
	expectEqual(t, "state of the rollback", report.Rollback.State, "ready")
	expectSettled(t, e, "shop", holdingOf("1", "a"))
	expectEqual(t, "history", shopHistory(e), []string{"1 ready", "2 failed", "3 ready", "4 pending", "5 ready"})
}

func TestRollbackNeverShrinksAClaimOrDowngradesACRD(t *testing.T) {
	e := setup(t)
	e.Apply("admin", `
---
{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: $NS}, provisioner: example.com/none, allowVolumeExpansion: true}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: $NS}
spec: {storageClassName: $NS, capacity: {storage: 5Gi}, accessModes: [ReadWriteOnce], hostPath: {path: /unused}}
`)
	version := func(size string, versions ...string) string {
		return holdingOf(size, "a").yaml() + hullDefinition("a", versions...) + `---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data}
spec: {storageClassName: $NS, accessModes: [ReadWriteOnce], resources: {requests: {storage: ` + size + "}}}\n"
	}
	applyText(e, "shop", version("1Gi", "v1")).Exits(0)
	applyText(e, "shop", version("2Gi", "v1", "v2")).Exits(0)

	e.Berth("rollback", "shop").Exits(0).Says("cannot shrink")
	expectEqual(t, "live", liveHolding(t, e, "shop"), holdingOf("1Gi", "a"))
	expectEqual(t, "size", e.Field("persistentvolumeclaim/data", ".spec.resources.requests.storage"), "2Gi")
	expectEqual(t, "versions", e.Field("customresourcedefinition/hulls.a.$NS.test", ".spec.versions[*].name"), "v1 v2")
	e.Berth("status", "shop").Exits(0)
}

func TestTenRevisionsAndTheLastThatPassedAreKept(t *testing.T) {
	e := setup(t)
	applyText(e, "shop", holdingOf("0", "a").yaml()).Exits(0)
	applyText(e, "shop", holdingOf("good", "a").yaml()).Exits(0)
	want := []string{"2 ready"}
	for n := 3; n <= 13; n++ {
		// Strictness fails the run with no wait.
		unverified := fmt.Sprintf("---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: b, annotations: {berth.dev/wait: disabled}}, data: {value: '%d'}}", n)
		applyText(e, "shop", unverified, "--strict").Exits(3)
		if n > 3 {
			want = append(want, fmt.Sprint(n, " failed"))
		}
	}
	expectEqual(t, "history", shopHistory(e), want)
	expectEqual(t, "parts", len(e.List("secrets", "berth.dev/part-of=shop")), 11)

	e.Berth("rollback", "shop").Exits(0)
	expectSettled(t, e, "shop", holdingOf("good", "a"))
	e.Berth("delete", "shop").Exits(0)
	expectEqual(t, "Secrets", len(e.List("secrets", "")), 0)
}
