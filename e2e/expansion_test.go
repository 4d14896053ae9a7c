package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"berth.dev/berth/e2e/proxy"
	"berth.dev/berth/e2e/rig"
)

const (
	setRef       = "statefulset/web"
	setPVC       = "persistentvolumeclaim/data-web-0"
	pvcRequest   = ".spec.resources.requests.storage"
	templateSize = ".spec.volumeClaimTemplates[0]" + pvcRequest
	restartedAt  = `.spec.template.metadata.annotations.kubectl\.kubernetes\.io/restartedAt`
)

func setWithDisks(size, spec string) string {
	return webWorkload("StatefulSet", spec+` volumeClaimTemplates: [{metadata: {name: data},
  spec: {storageClassName: $NS, accessModes: [ReadWriteOnce], resources: {requests: {storage: `+size+`}}}}],`)
}

func classThatExpands(expands bool) string {
	return fmt.Sprintf("---\n{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: $NS}, provisioner: example.com, allowVolumeExpansion: %t}\n", expands)
}

// setupDisks deploys a StatefulSet with a PVC of 1Gi that someone has restarted, and returns its pod's UID.
func setupDisks(e *rig.Env, expands bool) string {
	e.Apply("kubectl", classThatExpands(expands)+`---
{apiVersion: v1, kind: PersistentVolume, metadata: {name: $NS}, spec: {storageClassName: $NS, capacity: {storage: 1Gi},
  claimRef: {namespace: $NS, name: data-web-0}, accessModes: [ReadWriteOnce], csi: {driver: example.com, volumeHandle: $NS}}}`)
	applyAndReport(e, 0, setWithDisks("1Gi", ""), "--settle=0s")
	e.Patch("kubectl-rollout", setRef, "{spec: {template: {metadata: {annotations: {kubectl.kubernetes.io/restartedAt: then}}}}}")
	applyAndReport(e, 0, setWithDisks("1Gi", ""), "--settle=0s")
	return e.Field("pod/web-0", ".metadata.uid")
}

func expectSamePod(t *testing.T, e *rig.Env, uid string) {
	t.Helper()
	expectField(t, e, setRef, restartedAt, "then")
	expectField(t, e, "pod/web-0", ".metadata.uid", uid)
	expectField(t, e, "pod/web-0", ".metadata.ownerReferences[0].uid", e.Field(setRef, ".metadata.uid"))
}

func TestStatefulSetGrowsAroundItsPods(t *testing.T) {
	e := setup(t)
	pod := setupDisks(e, true)
	run := startApply(e, setWithDisks("2Gi", ""), "--settle=0s")
	run.AwaitOutput("pending: PVC data-web-0 has 1Gi of the 2Gi requested")
	wantVerdict(t, statusReport(e, 4), "StatefulSet/web", "pending")
	e.SetStatus(setPVC, "{capacity: {storage: 2Gi}}")
	wantVerdict(t, run.Wait().Exits(0).Report(), "StatefulSet/web", "ready")
	expectField(t, e, setRef, templateSize, "2Gi")
	expectSamePod(t, e, pod)

	applyAndReport(e, 0, setWithDisks("2Gi", "revisionHistoryLimit: 10,"), "--settle=0s")
	expectSamePod(t, e, pod)
	e.Berth("rollback", "app", "1", "--settle=0s").Exits(0).Says("stays at 2Gi")
	expectField(t, e, setRef, templateSize, "2Gi")
	expectSamePod(t, e, pod)

	startApply(e, setWithDisks("1500Mi", "")).Wait().Exits(1).Says(`volumeClaimTemplates\[0\]\.spec\.resources\.requests\.storage cannot be changed`, "cannot shrink")
	startApply(e, setWithDisks("3Gi", "serviceName: other,")).Wait().Exits(1).Says(`spec\.serviceName cannot be changed`, "keeps its running pods and its PVCs")
	report := applyAndReport(e, 0, setWithDisks("3Gi", "serviceName: other,"), "--force", "--grace=0s", "--settle=0s")
	wantVerdict(t, report, "StatefulSet/web", "unverified NoResizer: PVC data-web-0 has 2Gi of the 3Gi")
	expectSamePod(t, e, pod)
}

func TestGrowthThatCannotSucceedIsRefusedFirst(t *testing.T) {
	refused := func(t *testing.T, e *rig.Env, want string) {
		t.Helper()
		e.Requests()
		startApply(e, setWithDisks("2Gi", "")).Wait().Exits(1).Says(want)
		expectNoWrite(t, e)
	}
	t.Run("class", func(t *testing.T) {
		e := setup(t)
		setupDisks(e, false)
		refused(t, e, "data-web-0 cannot be expanded to 2Gi.*allowVolumeExpansion")
		applyAndReport(e, 0, classThatExpands(true)+setWithDisks("2Gi", ""), "--overwrite-ownership", "--wait=false")
		expectField(t, e, setPVC, pvcRequest, "2Gi")
	})
	t.Run("permissions", func(t *testing.T) {
		e := setup(t, rig.WithRole(rig.Rule("*", "", "secrets"), rig.Rule("get,list,watch", ",apps", "*"), rig.Rule("create,patch", "apps", "statefulsets")))
		setupDisks(e, true)
		refused(t, e, "patch.*persistentvolumeclaims")
		e.Grant(e.Namespace, rig.Rule("patch", "", "persistentvolumeclaims"))
		refused(t, e, "delete.*statefulsets")
	})
}

func writesSetOrPVC(r proxy.Request) bool {
	return r.Method != http.MethodGet && !r.URL.Query().Has("dryRun") &&
		(strings.Contains(r.URL.Path, "/statefulsets/") || strings.Contains(r.URL.Path, "/persistentvolumeclaims/"))
}

func TestKilledGrowthIsFinishedByTheNextRun(t *testing.T) {
	for i, name := range []string{"expanded", "deleted", "created", "handed over", "applied"} {
		t.Run(name, func(t *testing.T) {
			e := setup(t)
			pod, writes, resumed := setupDisks(e, true), 0, make(chan struct{})
			cutAt, cut := proxy.CutAt(0, proxy.LoseReply)
			e.Faults(func(r proxy.Request) proxy.Fault {
				select {
				case <-resumed:
					return nil
				default:
				}
				if writes > i {
					return proxy.Hang
				}
				if writesSetOrPVC(r) {
					if writes++; writes > i {
						return cutAt(proxy.Request{Request: r.Request})
					}
				}
				return nil
			})
			run := startApply(e, setWithDisks("2Gi", ""))
			select {
			case <-cut:
			case <-run.Done():
				t.Fatalf("the run ended early: %s", run.Wait())
			}
			run.Kill()
			close(resumed)
			if name == "deleted" {
				e.AwaitGone(setRef)
			}

			report := applyAndReport(e, 0, setWithDisks("2Gi", ""), "--grace=0s", "--settle=0s")
			wantVerdict(t, report, "StatefulSet/web", "unverified NoResizer: PVC data-web-0 has 1Gi of the 2Gi")
			expectField(t, e, setRef, templateSize, "2Gi")
			expectSamePod(t, e, pod)
			applyAndReport(e, 0, setWithDisks("2Gi", "revisionHistoryLimit: 10,"), "--grace=0s", "--settle=0s")
			expectSamePod(t, e, pod)
		})
	}
}
