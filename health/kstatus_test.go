package health

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"
)

// Flux, Helm 4 and timoni wait by kstatus. This table lists where berth differs on built-in kinds, and why.
func TestBuiltinKindsAgreeWithKstatusExceptWhereListed(t *testing.T) {
	const (
		seen     = "status: {observedGeneration: 1, "
		one      = "spec: {replicas: 1}, " + seen
		up       = "replicas: 1, updatedReplicas: 1, readyReplicas: 1, availableReplicas: 1, currentReplicas: 1, fullyLabeledReplicas: 1"
		rolled   = ", conditions: [{type: Available, status: 'True'}, {type: Progressing, status: 'True', reason: NewReplicaSetAvailable}]}"
		daemons  = "desiredNumberScheduled: 1, currentNumberScheduled: 1, numberAvailable: 1, numberReady: 1"
		onDelete = "spec: {replicas: 1, updateStrategy: {type: OnDelete}}, " + seen
	)
	equivalent := map[State]kstatus.Status{
		Ready: kstatus.CurrentStatus, Paused: kstatus.CurrentStatus, Unverified: kstatus.CurrentStatus,
		Pending: kstatus.InProgressStatus, Failed: kstatus.FailedStatus,
	}
	for _, tt := range []struct {
		object    string
		want      State
		deviation string
	}{
		{"v1 ConfigMap a", Ready, ""},
		{"apps/v1 Deployment a " + one + up + rolled, Ready, ""},
		{"apps/v1 Deployment a metadata: {generation: 2}, " + one + up + rolled, Pending, ""},
		{"apps/v1 Deployment a " + one + "replicas: 2, updatedReplicas: 1, availableReplicas: 1}", Pending, ""},
		{"apps/v1 Deployment a " + one + "conditions: [{type: Progressing, status: 'False', reason: ProgressDeadlineExceeded}]}", Failed, ""},
		{"apps/v1 ReplicaSet a " + one + up + "}", Ready, ""},
		{"apps/v1 ReplicaSet a " + one + "replicas: 1}", Pending, ""},
		{"apps/v1 StatefulSet a " + one + up + "}", Ready, ""},
		{"apps/v1 StatefulSet a " + one + "replicas: 1}", Pending, ""},
		{"apps/v1 DaemonSet a " + seen + daemons + ", updatedNumberScheduled: 1}", Ready, ""},
		{"apps/v1 DaemonSet a " + seen + daemons + "}", Pending, ""},
		{"batch/v1 Job a status: {conditions: [{type: Complete, status: 'True'}]}", Ready, ""},
		{"batch/v1 Job a status: {conditions: [{type: Failed, status: 'True'}]}", Failed, ""},
		{"batch/v1 CronJob a", Ready, ""},
		{"v1 Pod a status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}", Ready, ""},
		{"v1 Pod a status: {phase: Pending}", Pending, ""},
		{"v1 Pod a status: {phase: Succeeded}", Ready, ""},
		{"v1 Service a spec: {clusterIP: 10.0.0.1}", Ready, ""},
		{"v1 PersistentVolumeClaim a status: {phase: Bound}", Ready, ""},
		{"v1 PersistentVolumeClaim a status: {phase: Pending}", Pending, ""},
		{"networking.k8s.io/v1 Ingress a", Unverified, ""},
		{"policy/v1 PodDisruptionBudget a " + seen + "}", Ready, ""},
		{"apiextensions.k8s.io/v1 CustomResourceDefinition a status: {conditions: [{type: Established, status: 'True'}]}", Ready, ""},
		{"apiextensions.k8s.io/v1 CustomResourceDefinition a status: {conditions: [{type: NamesAccepted, status: 'False'}]}", Failed, ""},

		{"apps/v1 Deployment a spec: {replicas: 1, paused: true}, " + seen + "replicas: 1}", Paused, "a paused rollout would never end"},
		{"apps/v1 StatefulSet a " + onDelete + "replicas: 1}", Pending, "OnDelete does not excuse a pod that is not ready"},
		{"apps/v1 DaemonSet a " + onDelete + daemons + "}", Paused, "with OnDelete the update would never end"},
		{"batch/v1 Job a status: {startTime: @0, active: 1}", Pending, "a Job that has started has not succeeded yet"},
		{"batch/v1 Job a spec: {suspend: true}", Paused, "a suspended Job would never start"},
		{"v1 Pod a status: {phase: Failed}", Failed, "a failed pod is no success"},
		{"v1 Pod a status: {phase: Running, containerStatuses: [{name: app, " + inBackOff + "}]}", Pending, "a crash loop gets the grace period"},
		{"v1 Pod a status: {phase: Pending, conditions: [{type: PodScheduled, status: 'False', reason: Unschedulable}]}", Pending, "a node may be added"},
		{"v1 Pod a status: {phase: Pending, containerStatuses: [{name: app, state: {waiting: {reason: InvalidImageName}}}]}", Failed, "the name never becomes valid"},
		{"v1 Service a spec: {type: LoadBalancer, clusterIP: 10.0.0.1}", Pending, "it has no external address"},
		{"v1 PersistentVolumeClaim a status: {phase: Lost}", Failed, "a lost PVC never binds again"},
		{"v1 PersistentVolume a status: {phase: Failed}", Failed, "kstatus has no rule for a PV"},
		{"apiregistration.k8s.io/v1 APIService a status: {conditions: [{type: Available, status: 'False'}]}", Pending, "kstatus has no rule for an APIService"},
	} {
		obj := parseObject(t, tt.object)
		obj.SetCreationTimestamp(metav1.Unix(1, 0)) // kstatus compares it with the local clock.
		theirs, err := kstatus.Compute(obj)
		if err != nil {
			t.Fatalf("%s: %v", tt.object, err)
		}
		if got := NewJudge().Judge(obj).State; got != tt.want || (equivalent[got] == theirs.Status) != (tt.deviation == "") {
			t.Errorf("%s\nberth says %s and kstatus %s; want %s with the deviation %q", tt.object, got, theirs.Status, tt.want, tt.deviation)
		}
	}
}
