package e2e

import (
	"testing"

	"berth.dev/berth/e2e/rig"
)

const pvcRef = "persistentvolumeclaim/data"

func pvcOfSize(size string) string {
	return `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data},
  spec: {storageClassName: $NS, volumeName: $NS, accessModes: [ReadWriteOnce], resources: {requests: {storage: ` + size + "}}}}\n"
}

// setupBoundPVC deploys a PVC of 1Gi. The tests play its resizer.
func setupBoundPVC(t *testing.T, beside string) *rig.Env {
	e := setup(t)
	e.Apply("test", `{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: $NS}, provisioner: example.com, allowVolumeExpansion: true}
---
{apiVersion: v1, kind: PersistentVolume, metadata: {name: $NS}, spec: {storageClassName: $NS, capacity: {storage: 1Gi},
  accessModes: [ReadWriteOnce], csi: {driver: example.com, volumeHandle: $NS}}}`)
	applyAndReport(e, 0, pvcOfSize("1Gi")+beside)
	return e
}

func TestPVCIsPendingUntilItHasGrown(t *testing.T) {
	web := probedWorkload("Deployment", "web", "app", "", "volumes: [{name: data, persistentVolumeClaim: {claimName: data}}],")
	e := setupBoundPVC(t, web)
	run := startApply(e, pvcOfSize("2Gi")+web)
	run.AwaitOutput("pending: has 1Gi of the 2Gi requested")
	e.SetStatus(pvcRef, `{conditions: [{type: ControllerResizeError, status: "True", message: the pool is full}]}`)
	run.AwaitOutput("the pool is full")
	wantVerdict(t, statusReport(e, 4, "--grace=0s"), "PersistentVolumeClaim/data", "pending ControllerResizeError")
	e.SetStatus(pvcRef, `{conditions: [{type: FileSystemResizePending, status: "True"}]}`)
	run.AwaitOutput("waiting for the kubelet of Pod/web-")
	e.SetStatus(pvcRef, `{conditions: [], capacity: {storage: 2Gi}}`)
	wantVerdict(t, run.Wait().Exits(0).Report(), "PersistentVolumeClaim/data", "ready")
}

func TestResizeThatNothingDrivesDoesNotHoldTheRun(t *testing.T) {
	e := setupBoundPVC(t, "")
	wantVerdict(t, applyAndReport(e, 0, pvcOfSize("2Gi"), "--grace=1s"), "PersistentVolumeClaim/data", "unverified NoResizer: has 1Gi of the 2Gi")
	e.SetStatus(pvcRef, `{conditions: [{type: FileSystemResizePending, status: "True"}]}`)
	wantVerdict(t, applyAndReport(e, 0, pvcOfSize("2Gi")), "PersistentVolumeClaim/data", "paused FileSystemResizePending")
	e.SetStatus(pvcRef, `{conditions: [], allocatedResources: {storage: 2Gi}, allocatedResourceStatuses: {storage: ControllerResizeInfeasible}}`)
	wantVerdict(t, applyAndReport(e, 3, pvcOfSize("2Gi"), "--grace=0s"), "PersistentVolumeClaim/data", "failed ResizeInfeasible")
}
