package e2e

import (
	"fmt"
	"slices"
	"testing"

	"berth.dev/berth/object"
)

func TestJobsAndPodsAreJudgedByTheirEnd(t *testing.T) {
	e := setup(t)
	run := startApply(e, oneOffJob("slow", "manual", "")+barePod("done", "app", "Never"))
	pod := e.AwaitPod("app=slow")
	setContainer(e, pod, true, containerUp)
	run.AwaitOutput(`Job/slow.*1 active`)
	e.SetStatus(pod, "{phase: Succeeded}")
	report := run.Wait().Exits(0).Report()
	wantVerdict(t, report, "Job/slow", "ready .*completed")
	wantVerdict(t, report, "Pod/done", "ready")

	// The grace period is longer than the timeout, so only a final state gives exit 3.
	wantVerdict(t, applyAndReport(e, 3, barePod("bad", "fail", "Never")), "Pod/bad", "failed .*exited with code 3")
}

func TestJobThatItsTTLRemovesKeepsItsOutcome(t *testing.T) {
	e := setup(t)
	good := oneOffJob("good", "app", "ttlSecondsAfterFinished: 0,")
	wantVerdict(t, applyAndReport(e, 0, good), "Job/good", "ready")
	e.AwaitGone("job/good")
	wantVerdict(t, statusReport(e, 0), "Job/good", "ready Completed")
	if action := applyAndReport(e, 0, good).Object("Job/good").Action; action != "unchanged" {
		t.Errorf("the finished Job was %s", action)
	}
	wantVerdict(t, applyAndReport(e, 3, oneOffJob("bad", "fail", "ttlSecondsAfterFinished: 0,")), "Job/bad", "failed .*BackoffLimitExceeded")
}

func TestObjectThatVanishesFails(t *testing.T) {
	for ref, want := range map[string]string{"Job/slow": "failed OutcomeUnknown", "ConfigMap/settings": "failed Deleted"} {
		t.Run(ref, func(t *testing.T) {
			e := setup(t)
			run := startApply(e, oneOffJob("slow", "manual", "")+"---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}")
			run.AwaitOutput(`Job/slow.*1 active`)
			e.Await(ref)
			e.Delete(ref)
			wantVerdict(t, run.Wait().Exits(3).Report(), ref, want)
		})
	}
}

func TestLateBindingClaimHoldsNothingUp(t *testing.T) {
	e := setup(t)
	const (
		volume  = "volumes: [{name: data, persistentVolumeClaim: {claimName: data}}],"
		storage = `
{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: $NS}, provisioner: example.com/disks, volumeBindingMode: WaitForFirstConsumer}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data},
  spec: {storageClassName: $NS, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
---
{apiVersion: batch/v1, kind: CronJob, metadata: {name: yearly}, spec: {schedule: "0 0 29 2 *",
  jobTemplate: {spec: {template: {spec: {` + volume + ` restartPolicy: Never, containers: [{name: app, image: app}]}}}}}}
`
	)
	wantVerdict(t, applyAndReport(e, 0, storage), "PersistentVolumeClaim/data", "paused .*binds at first use")

	run := startApply(e, storage+probedWorkload("Deployment", "web", "app", "", volume))
	run.AwaitOutput(`waiting for example.com/disks to provision`)
	e.Apply("test", `{apiVersion: v1, kind: PersistentVolume, metadata: {name: $NS}, spec: {storageClassName: $NS, capacity: {storage: 1Gi},
  accessModes: [ReadWriteOnce], csi: {driver: example.com, volumeHandle: a}, claimRef: {namespace: $NS, name: data, uid: `+string(e.Get("persistentvolumeclaim/data").GetUID())+`}}}`)
	report := run.Wait().Exits(0).Report()
	wantVerdict(t, report, "Deployment/web", "ready")
	wantVerdict(t, report, "PersistentVolumeClaim/data", "ready")
}

func TestUnschedulablePodIsNeverFinal(t *testing.T) {
	e := setup(t)
	run := startApply(e, probedWorkload("Deployment", "web", "app", "", "nodeSelector: {$NS: here},"), "--grace=0s")
	run.AwaitOutput(`cannot be scheduled: 0/1 nodes are available`)
	wantVerdict(t, statusReport(e, 4, "--grace=0s"), "Deployment/web", "pending Unschedulable")
	e.Patch("test", "node/node-0", "{metadata: {labels: {$NS: here}}}")
	wantVerdict(t, run.Wait().Exits(0).Report(), "Deployment/web", "ready")
}

func TestPodThatRecoversWithinGracePasses(t *testing.T) {
	e := setup(t)
	run := startApply(e, probedWorkload("Deployment", "web", "manual", "", ""))
	pod := e.AwaitPod("app=web")
	setContainer(e, pod, false, "restartCount: 0, state: {waiting: {reason: ErrImagePull, message: registry is busy}}")
	run.AwaitOutput("cannot pull image.*registry is busy")
	const crashed = "restartCount: 1, lastState: {terminated: {exitCode: 1, startedAt: $NOW, finishedAt: $NOW}}, "
	setContainer(e, pod, false, crashed+"state: {waiting: {reason: CrashLoopBackOff}}")
	run.AwaitOutput("exited with code 1")
	setContainer(e, pod, true, crashed+"state: {running: {startedAt: $NOW}}")
	wantVerdict(t, run.Wait().Exits(0).Report(), "Deployment/web", "ready")
}

func TestInvalidImageNameFailsAtOnce(t *testing.T) {
	e := setup(t)
	run := startApply(e, probedWorkload("Deployment", "web", "manual", "", ""))
	setContainer(e, e.AwaitPod("app=web"), false, "restartCount: 0, state: {waiting: {reason: InvalidImageName}}")
	wantVerdict(t, run.Wait().Exits(3).Report(), "Deployment/web", "failed InvalidImageName")
}

func TestFixGoesThroughAfterARolloutThatGaveUp(t *testing.T) {
	e := setup(t)
	broken := probedWorkload("Deployment", "web", "crash", "progressDeadlineSeconds: 1,", "")
	wantVerdict(t, applyAndReport(e, 3, broken), "Deployment/web", "failed .*ProgressDeadlineExceeded")

	run := startApply(e, probedWorkload("Deployment", "web", "manual", "", ""), "--grace=0s")
	run.AwaitOutput("containers have not started yet")
	for _, pod := range e.List("pods", "app=web") {
		if slices.Contains(object.Images(&pod), "manual") {
			setContainer(e, "pod/"+pod.GetName(), true, containerUp)
		}
	}
	wantVerdict(t, run.Wait().Exits(0).NeverSays("exited with code").Report(), "Deployment/web", "ready")
}

func TestRolloutThatGaveUpGetsTheGracePeriodWhenItsNeighbourChanges(t *testing.T) {
	e := setup(t)
	web := probedWorkload("Deployment", "web", "manual", "progressDeadlineSeconds: 1,", "")
	applyAndReport(e, 3, web)
	run := startApply(e, web+probedWorkload("Deployment", "db", "app", "", ""))
	run.AwaitOutput("Deployment/db created, ready")
	setContainer(e, e.AwaitPod("app=web"), true, containerUp)
	run.Wait().Exits(0)
}

func TestLoadBalancerIsAwaitedUnlessToldOtherwise(t *testing.T) {
	e := setup(t)
	const service = "---\n{apiVersion: v1, kind: Service, metadata: {name: %s, annotations: {%s}}, spec: {type: LoadBalancer, ports: [{port: 80}]}}\n"
	run := startApply(e, fmt.Sprintf(service, "front", "")+fmt.Sprintf(service, "side", "berth.dev/wait: disabled"))
	run.AwaitOutput(`Service/front.*no address assigned`)
	e.SetStatus("service/front", "{loadBalancer: {ingress: [{ip: 192.0.2.1}]}}")
	report := run.Wait().Exits(0).Report()
	wantVerdict(t, report, "Service/front", "ready .*192.0.2.1")
	wantVerdict(t, report, "Service/side", "unverified NotAwaited")
}

func TestSilentIngressIsUnverified(t *testing.T) {
	e := setup(t)
	const ingress = `
{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {ports: [{port: 80}]}}
---
{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: web},
  spec: {ingressClassName: $NS, defaultBackend: {service: {name: web, port: {number: 80}}}}}`
	wantVerdict(t, applyAndReport(e, 0, ingress), "Ingress/web", "unverified NoIngressClass")
	statusReport(e, 3, "--strict")

	e.Apply("test", "{apiVersion: networking.k8s.io/v1, kind: IngressClass, metadata: {name: $NS}, spec: {controller: example.com/silent}}")
	wantVerdict(t, statusReport(e, 4), "Ingress/web", "pending NoAddress")
	waited := untilItsTimeout(e, []string{"status", "app", "--wait", "-o", "json", endlessGrace}, "Ingress/web pending")
	wantVerdict(t, waited.Exits(0).Report(), "Ingress/web", "unverified NoAddress")
	// By now the object has been silent for longer than this grace period.
	startApply(e, ingress, "--grace=2s").Wait().Exits(0).NeverSays("pending").Says("unverified")
}

func TestPausedWorkloadsPassAndSaySo(t *testing.T) {
	e := setup(t)
	applyAndReport(e, 0, probedWorkload("Deployment", "web", "app:1", "", ""))
	report := applyAndReport(e, 0, probedWorkload("Deployment", "web", "app:2", "paused: true,", "")+oneOffJob("later", "app", "suspend: true,"))
	wantVerdict(t, report, "Deployment/web", "paused .*has not rolled out")
	wantVerdict(t, report, "Job/later", "paused .*has not rolled out")
}

func TestStatefulSetHeldOnItsOldRevisionIsPaused(t *testing.T) {
	e := setup(t)
	sets := func(image string) string {
		return probedWorkload("StatefulSet", "on-delete", image, "updateStrategy: {type: OnDelete},", "") +
			probedWorkload("StatefulSet", "partly", image, "replicas: 3, updateStrategy: {rollingUpdate: {partition: 2}},", "") +
			probedWorkload("StatefulSet", "above", image, "updateStrategy: {rollingUpdate: {partition: 5}},", "")
	}
	if ready := applyAndReport(e, 0, sets("app:1")).InState("ready"); len(ready) != 3 {
		t.Errorf("ready after the first install: %v", ready)
	}
	report := applyAndReport(e, 0, sets("app:2"))
	wantVerdict(t, report, "StatefulSet/on-delete", "paused OnDelete")
	wantVerdict(t, report, "StatefulSet/partly", "paused Partitioned: .* 2 of 3 pods")
	wantVerdict(t, report, "StatefulSet/above", "paused Partitioned")
	if got := e.Field("pod/partly-2", ".spec.containers[0].image") + e.Field("pod/partly-2", ".status.phase"); got != "app:2Running" {
		t.Errorf("berth left before the pod above the partition was up: %s", got)
	}
}

func TestZeroCountersCountOnlyOnceObserved(t *testing.T) {
	e := setup(t)
	run := startApply(e, probedWorkload("Deployment", "none", "app", "replicas: 0,", "")+
		probedWorkload("DaemonSet", "nowhere", "app", "", "nodeSelector: {disk: none},")+probedWorkload("DaemonSet", "agent", "manual", "", ""))
	run.AwaitOutput(`DaemonSet/agent.*0 of 1 pods`)
	setContainer(e, e.AwaitPod("app=agent"), true, containerUp)
	if ready := run.Wait().Exits(0).Says("matches no node").Report().InState("ready"); len(ready) != 3 {
		t.Errorf("ready: %v", ready)
	}
}

func TestAvailableDeploymentWithNoReadyPodFails(t *testing.T) {
	e := setup(t)
	report := applyAndReport(e, 3, probedWorkload("Deployment", "web", "app:missing", "strategy: {rollingUpdate: {maxUnavailable: 1}},", ""), "--grace=2s")
	wantVerdict(t, report, "Deployment/web", `failed ImagePullBackOff: 0 of 1 new.*cannot pull image "app:missing"`)
	e.AwaitField("deployment/web", `.status.conditions[?(@.type=="Available")].status`, "True")
}

func TestAutoscalerAndBudgetOnlyWarn(t *testing.T) {
	e := setup(t)
	applyAndReport(e, 0, probedWorkload("Deployment", "web", "app", "", "")+`---
{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: web},
  spec: {maxReplicas: 2, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}}
---
{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: web}, spec: {minAvailable: 1, selector: {matchLabels: {app: web}}}}`)
	e.SetStatus("horizontalpodautoscaler/web", `{desiredReplicas: 1, conditions: [{type: ScalingActive, status: "False", reason: FailedGetResourceMetric}]}`)
	e.AwaitField("poddisruptionbudget/web", ".status.conditions[0].status", "False")
	e.Berth("status", "app", "--strict").Exits(0).Says("ScalingActive is False", "allows no disruption")
}
