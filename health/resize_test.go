package health

import "testing"

func TestResize(t *testing.T) {
	const pvc = "v1 PersistentVolumeClaim data spec: {resources: {requests: {storage: 2Gi}}}, status: {phase: Bound, capacity: {storage: "
	const onNode = pvc + "1Gi}, allocatedResourceStatuses: {storage: NodeResizePending}}"
	const infeasible = pvc + "1Gi}, allocatedResourceStatuses: {storage: ControllerResizeInfeasible}, allocatedResources: {storage: "
	runScenarios(t, []scenario{
		{name: "rounded up", objects: []string{pvc + "10Gi}}"}, silent: true, want: []string{"ready"}},
		{name: "not taken up yet", objects: []string{pvc + "1Gi}}"}, now: 59, want: []string{"pending NoResizer", "recheck: 1m0s"}},
		{name: "never taken up", objects: []string{pvc + "1Gi}}"}, now: 60, want: []string{"unverified NoResizer"}},
		{name: "slow", objects: []string{pvc + "1Gi}, conditions: [{type: Resizing, status: 'True'}]}"}, now: 999, want: []string{"pending Resizing"}},
		{name: "no pod", objects: []string{onNode}, want: []string{"paused"}},
		{name: "a pod", objects: []string{onNode, "v1 Pod a spec: {nodeName: node, containers: [], volumes: [{persistentVolumeClaim: {claimName: data}}]}"}, now: 999, want: []string{"pending"}},
		{name: "pods unreadable", objects: []string{onNode}, forbidden: "Pod", now: 59, want: []string{"pending"}},
		{name: "rejected", objects: []string{infeasible + "2Gi}}"}, now: 60, want: []string{"failed ResizeInfeasible"}},
		{name: "an earlier size was rejected", objects: []string{infeasible + "9Ti}}"}, now: 60, want: []string{"pending Resizing"}},
	})
}
