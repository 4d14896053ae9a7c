package health

import (
	"strings"
	"testing"
)

func TestBuiltinKindsAlone(t *testing.T) {
	const seen = "status: {observedGeneration: 1, "
	for _, tt := range [][2]string{
		{"v1 ConfigMap a", "ready"},
		{"apps/v1 Deployment a spec: {replicas: 0}", "pending GenerationNotObserved"},
		{"apps/v1 Deployment a spec: {replicas: 0}, " + seen + "}", "ready"},
		{"apps/v1 Deployment a " + seen + "replicas: 1, updatedReplicas: 1, conditions: [{type: Available, status: 'True'}]}", "pending RollingOut: 0 of 1 new"},
		{"apps/v1 Deployment a " + seen + "replicas: 2, updatedReplicas: 1, availableReplicas: 1}", "pending RollingOut: 0 of 1 new"},
		{"apps/v1 Deployment a " + seen + "replicas: 2, updatedReplicas: 1, availableReplicas: 2}", "1 of 2 replicas still to be removed"},
		{"apps/v1 Deployment a " + seen + "conditions: [{type: Progressing, reason: ProgressDeadlineExceeded}]}", "failed"},
		{"apps/v1 Deployment a spec: {paused: true}", "paused DeploymentPaused: paused: the change has not rolled out"},
		{"apps/v1 Deployment a spec: {paused: true}, " + seen + "replicas: 1, updatedReplicas: 1}", "pending"},
		{"apps/v1 ReplicaSet a " + seen + "replicas: 1, availableReplicas: 1}", "ready"},
		{"apps/v1 StatefulSet a spec: {updateStrategy: {type: OnDelete}}, " + seen + "replicas: 1, availableReplicas: 1}", "paused OnDelete"},
		{"apps/v1 StatefulSet a spec: {updateStrategy: {type: OnDelete}}, " + seen + "replicas: 1, availableReplicas: 1, updatedReplicas: 1}", "ready"},
		{"apps/v1 StatefulSet a spec: {replicas: 3, updateStrategy: {rollingUpdate: {partition: 2}}}, " + seen + "availableReplicas: 3}", "pending RollingOut: 0 of 1 pods updated"},
		{"apps/v1 StatefulSet a spec: {replicas: 3, updateStrategy: {rollingUpdate: {partition: 2}}}, " + seen + "availableReplicas: 3, updatedReplicas: 1}", "paused"},
		{"apps/v1 StatefulSet a spec: {replicas: 3, updateStrategy: {rollingUpdate: {partition: 5}}}, " + seen + "availableReplicas: 2}", "pending"},
		{"apps/v1 DaemonSet a status: {desiredNumberScheduled: 0}", "pending"},
		{"apps/v1 DaemonSet a " + seen + "}", "ready : 0 of 0 pods available\ncauses: 0\nwarnings: 1"},
		{"batch/v1 Job a status: {active: 1}", "pending"},
		{"batch/v1 Job a status: {conditions: [{type: Complete, status: 'True'}]}", "ready"},
		{"batch/v1 Job a status: {conditions: [{type: Failed, status: 'True', reason: DeadlineExceeded}]}", "failed DeadlineExceeded"},
		{"batch/v1 Job a spec: {suspend: true}", "paused"},
		{"batch/v1 CronJob a status: {lastScheduleTime: @9, lastSuccessfulTime: @5}", "ready : \ncauses: 0\nwarnings: 1"},
		{"v1 Pod a status: {phase: Succeeded}", "ready"},
		{"v1 Pod a status: {phase: Failed, reason: Evicted}", "failed Evicted"},
		{"v1 Service a spec: {type: LoadBalancer}", "pending NoAddress: no address assigned"},
		{"v1 Service a spec: {type: LoadBalancer}, status: {loadBalancer: {ingress: [{ip: 192.0.2.1}]}}", "ready"},
		{"v1 PersistentVolume a status: {phase: Available}", "ready"},
		{"v1 PersistentVolumeClaim a status: {phase: Lost}", "failed"},
		{"autoscaling/v2 HorizontalPodAutoscaler a status: {conditions: [{type: ScalingActive, status: 'False'}]}", "ready : \ncauses: 0\nwarnings: 1"},
		{"policy/v1 PodDisruptionBudget a status: {conditions: [{type: DisruptionAllowed, status: 'False'}]}", "ready : \ncauses: 0\nwarnings: 1"},
		{"apiextensions.k8s.io/v1 CustomResourceDefinition a status: {conditions: null}", "pending"},
		{"apiextensions.k8s.io/v1 CustomResourceDefinition a status: {conditions: [{type: NamesAccepted, status: 'False'}]}", "failed"},
		{"apps/v1 Deployment a spec: 3, status: {observedGeneration: [], conditions: [1, {type: Progressing, reason: {}}]}", "pending"},
	} {
		v, ok := judgeBuiltin(parseObject(t, tt[0]))
		if got := describe(v); !ok || !strings.Contains(got, tt[1]) {
			t.Errorf("%s\nno %q in:\n%s", tt[0], tt[1], got)
		}
	}
}

func TestCustomKindsAreNotBuiltIn(t *testing.T) {
	for _, text := range []string{"serving.knative.dev/v1 Service a", "gateway.networking.k8s.io/v1 Gateway a"} {
		if v, ok := judgeBuiltin(parseObject(t, text)); ok {
			t.Errorf("%s was judged %s", text, v.State)
		}
	}
}

func TestPVCsAndIngresses(t *testing.T) {
	const (
		pvc     = "v1 PersistentVolumeClaim media spec: {storageClassName: golden}"
		ingress = "networking.k8s.io/v1 Ingress web spec: {ingressClassName: nginx}"
		nginx   = "networking.k8s.io/v1 IngressClass nginx"
	)
	runScenarios(t, []scenario{
		{name: "late binding", objects: []string{pvc, "storage.k8s.io/v1 StorageClass golden volumeBindingMode: WaitForFirstConsumer"}, want: []string{"paused WaitForFirstConsumer: binds at first use"}},
		{name: "late binding, class unreadable", objects: []string{pvc}, forbidden: "StorageClass", now: 5, want: []string{"paused"}},
		{
			name: "no such class", objects: []string{pvc, "storage.k8s.io/v1 StorageClass standard", "storage.k8s.io/v1 StorageClass fast"}, now: 64,
			want: []string{`pending StorageClassNotFound: StorageClass "golden" does not exist (there are: fast, standard)`},
		},
		{name: "no ingress class", objects: []string{ingress}, want: []string{"unverified NoIngressClass"}},
		{name: "ingress within grace", objects: []string{ingress, nginx}, now: 5, want: []string{"pending NoAddress", "recheck: 1m0s"}},
		{name: "unchanged ingress", objects: []string{ingress, nginx}, now: 100, progress: 100, unchanged: true, want: []string{"unverified"}},
		{
			name: "APIService without endpoints", now: 99,
			objects: []string{
				"apiregistration.k8s.io/v1 APIService a spec: {service: {name: api}}, status: {conditions: [{type: Available, status: 'False', reason: MissingEndpoints}]}",
				"v1 Service api",
			},
			want: []string{"pending MissingEndpoints", "Service/api+0 has no endpoints"},
		},
	})
}
