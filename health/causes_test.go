package health

import (
	"fmt"
	"testing"
)

const (
	webSpec     = "spec: {template: {spec: {containers: [{name: app}]}}}, "
	webRolling  = "apps/v1 Deployment web metadata: {annotations: {deployment.kubernetes.io/revision: '2'}}, " + webSpec + "status: {observedGeneration: 1, replicas: 1, updatedReplicas: 1"
	webPending  = webRolling + "}"
	webUp       = webRolling + ", availableReplicas: 1, conditions: [{type: Progressing, lastUpdateTime: @1}]}"
	webSet      = "apps/v1 ReplicaSet web-2<web " + webSpec + "metadata: {annotations: {deployment.kubernetes.io/revision: '2'}}"
	lastCrash   = "restartCount: 4, lastState: {terminated: {exitCode: 3, startedAt: @40, finishedAt: @41}}, "
	inBackOff   = lastCrash + "state: {waiting: {reason: CrashLoopBackOff, message: back-off 40s restarting failed container=app}}"
	podIsReady  = "conditions: [{type: Ready, status: 'True'}], "
	pullBackOff = `state: {waiting: {reason: ImagePullBackOff, message: 'Back-off pulling image "web:2": ErrImagePull: rpc error: code = NotFound desc = failed to pull and unpack image "web:2": not found'}}`
)

// podWith sketches a pod whose one container has the given status.
func podWith(name, podStatus, containerStatus string) string {
	return "v1 Pod " + name + ` spec: {nodeName: node, containers: [{name: app, image: "web:2", resources: {limits: {memory: 16Mi}},
		env: [{valueFrom: {secretKeyRef: {name: db, key: ulr}}}]}]}, status: {` + podStatus + "containerStatuses: [{name: app, " + containerStatus + "}]}"
}

func webWith(containerStatus string, more ...string) []string {
	return append([]string{webPending, webSet, podWith("a<web-2", "", containerStatus)}, more...)
}

func warningAt(about string, at int, reason, message string) string {
	return fmt.Sprintf("v1 Event e%d<%s reason: %s, message: %q, firstTimestamp: @%[1]d", at, about, reason, message)
}

func TestGrace(t *testing.T) {
	pullFailed := warningAt("a", 2, "Failed", `Failed to pull image "web:2": not found`)
	const deadline = webRolling + ", conditions: [{type: Progressing, reason: ProgressDeadlineExceeded, lastUpdateTime: @%d}]}"
	runScenarios(t, []scenario{
		{name: "just written", objects: webWith(inBackOff), now: 0.5, silent: true, want: []string{"pending RollingOut", "recheck: 1s"}},
		{name: "within grace", objects: webWith(inBackOff), now: 59, want: []string{"pending CrashLoopBackOff: 0 of 1 new", "recheck: 1m0s"}},
		{name: "after grace", objects: webWith(inBackOff), now: 60, want: []string{"failed CrashLoopBackOff", "next: kubectl -n prod logs a -c app --previous"}},
		{name: "progress renews it", objects: webWith(inBackOff), now: 80, progress: 30, want: []string{"pending", "recheck: 1m30s"}},
		{name: "no attempt since progress", objects: webWith(inBackOff), now: 200, progress: 50, want: []string{"pending CrashLoopBackOff"}},
		{name: "an attempt under way", objects: webWith(lastCrash + "state: {running: {startedAt: @80}}"), now: 81, want: []string{"pending CrashLoopBackOff"}},
		{name: "a late first crash", objects: webWith("state: {terminated: {exitCode: 1, startedAt: @90}}"), now: 91, want: []string{"pending"}},
		{name: "an attempt being set up", objects: webWith(lastCrash + "state: {waiting: {}}"), now: 81, want: []string{"pending CrashLoopBackOff"}},
		{name: "single look, early", objects: webWith(inBackOff), now: 50, look: true, want: []string{"pending"}},
		{name: "single look, late", objects: webWith(inBackOff), now: 61, look: true, want: []string{"failed"}},
		{name: "single look, restarted", objects: webWith(lastCrash + "state: {running: {startedAt: @80}}"), now: 81, look: true, want: []string{"failed"}},
		{name: "single look, outlasting its crashes", objects: webWith(lastCrash + "state: {running: {startedAt: @80}}"), now: 95, look: true, want: []string{"pending"}},
		{
			name: "single look, a crash after hours", now: 9001, look: true, want: []string{"pending CrashLoopBackOff"},
			objects: webWith("restartCount: 3, state: {terminated: {exitCode: 1, startedAt: @40, finishedAt: @9000}}"),
		},
		{name: "pull failed since progress", objects: webWith(pullBackOff, pullFailed), now: 62, want: []string{"failed ImagePullBackOff"}},
		{name: "pull not tried since progress", objects: webWith(pullBackOff, pullFailed), now: 99, progress: 10, want: []string{"pending ImagePullBackOff"}},
		{name: "pull, events unreadable", objects: webWith(pullBackOff), forbidden: "Event", now: 62, want: []string{"failed ImagePullBackOff"}},
		{name: "invalid image", objects: webWith("state: {waiting: {reason: InvalidImageName}}"), now: 1, want: []string{"failed InvalidImageName"}},
		{name: "the last rollout's deadline", objects: []string{fmt.Sprintf(deadline, -9)}, now: 2, want: []string{"pending RollingOut: 0 of 1 new replicas available\n"}},
		{name: "this rollout's deadline", objects: []string{fmt.Sprintf(deadline, 9)}, now: 9, want: []string{"failed ProgressDeadlineExceeded"}},
		{
			name: "old revision", now: 99, want: []string{"pending RollingOut", "causes: 0"},
			objects: []string{webPending, webSet, "apps/v1 ReplicaSet web-1<web", podWith("a<web-1", "", inBackOff)},
		},
	})
}

func TestCauses(t *testing.T) {
	const (
		crash       = "Pod/a+0 container app exited with code 3, restarted 4 times\n"
		pull        = "Pod/a+0 container app cannot pull image \"web:2\": not found\n"
		unscheduled = "v1 Pod a<web-2 spec: {volumes: [{persistentVolumeClaim: {claimName: media}}]}, status: {conditions: [{type: PodScheduled, status: 'False', reason: Unschedulable, message: no room}]}"
		quota       = `pods "web-2-x" is forbidden: exceeded quota: q`
	)
	runScenarios(t, []scenario{
		{name: "crash, backing off", objects: webWith(inBackOff), now: 42, want: []string{crash}},
		{name: "crash, running again", objects: webWith(lastCrash + "state: {running: {startedAt: @50}}"), now: 50, want: []string{crash}},
		{name: "crash, just exited", objects: webWith(lastCrash + "state: {terminated: {exitCode: 3}}"), now: 51, want: []string{crash, "logs a -c app\n"}},
		{name: "crashes fold", objects: webWith(inBackOff, podWith("b<web-2", "", "restartCount: 2, state: {terminated: {exitCode: 3}}")), now: 42, want: []string{"Pod/a+1", "causes: 1"}},
		{name: "out of memory", objects: webWith("state: {terminated: {exitCode: 137, reason: OOMKilled}}"), now: 2, want: []string{"pending OOMKilled", "ran out of memory", "(limit 16Mi)"}},
		{
			name: "no such command", now: 2, want: []string{"container app could not start: exec: no such file\n"},
			objects: webWith("state: {terminated: {exitCode: 128, reason: StartError, message: 'runc create failed: unable to start container process: exec: no such file: unknown'}}"),
		},
		{name: "pull, backing off", objects: webWith(pullBackOff), now: 2, want: []string{pull}},
		{name: "pull, just failed", objects: webWith("state: {waiting: {reason: ErrImagePull, message: not found}}"), now: 2, want: []string{"pending ImagePullBackOff", pull}},
		{
			name: "init container", now: 42, want: []string{"init container db exited with code 3", "logs a -c db"},
			objects: []string{webPending, webSet, "v1 Pod a<web-2 status: {initContainerStatuses: [{name: db, " + inBackOff + "}]}"},
		},
		{
			name: "slow starter", now: 200, want: []string{"pending Unhealthy", "Readiness probe failed: 503"},
			objects: webWith("state: {running: {startedAt: @1}}", warningAt("a", 2, "Unhealthy", "Readiness probe failed: 503")),
		},
		{
			name: "missing key", now: 60, want: []string{"failed CreateContainerConfigError", `did you mean "url"?`},
			objects: webWith(`state: {waiting: {reason: CreateContainerConfigError, message: "couldn't find key ulr in Secret prod/db"}}`, "v1 Secret db data: {url: eA==}"),
		},
		{
			name: "missing Secret", now: 2, want: []string{"pending SecretNotFound", `Secret "db" does not exist; did you mean "db2"?`},
			objects: webWith("state: {waiting: {reason: ContainerCreating}}", "v1 Secret db2"),
		},
		{
			name: "slow disk", now: 200, want: []string{"pending FailedAttachVolume"},
			objects: webWith("state: {waiting: {reason: ContainerCreating}}", "v1 Secret db", warningAt("a", 2, "FailedAttachVolume", "Multi-Attach error")),
		},
		{name: "no room", objects: []string{webPending, webSet, unscheduled, "v1 PersistentVolumeClaim media status: {phase: Bound}"}, now: 999, want: []string{"pending Unschedulable", "no room"}},
		{
			name: "pod to claim to class", now: 2, want: []string{"pending StorageClassNotFound", "PersistentVolumeClaim/media+0 StorageClass"},
			objects: []string{webPending, webSet, unscheduled, "v1 PersistentVolumeClaim media spec: {storageClassName: golden}"},
		},
		{
			name: "quota", now: 60, want: []string{"failed FailedCreate", "ReplicaSet/web-2+0 cannot create pods: exceeded quota: q\n"},
			objects: []string{webPending, webSet + ", status: {conditions: [{type: ReplicaFailure, status: 'True', reason: FailedCreate, message: '" + quota + "'}]}"},
		},
		{
			name: "quota of ReplicaSets", now: 60, want: []string{"failed FailedCreate", "Deployment/web+0 cannot create its ReplicaSet: exceeded quota: q\n"},
			objects: []string{`apps/v1 Deployment web status: {conditions: [{type: Progressing, reason: ReplicaSetCreateError, lastUpdateTime: @0,
				message: 'Failed to create new replica set "web-2": replicasets.apps "web-2" is forbidden: exceeded quota: q'}]}`},
		},
		{
			name: "Recreate waits for an old pod", now: 42, want: []string{"pending RollingOut", "Pod/a+0 held by the finalizer example.com/keep"},
			objects: []string{webPending, "apps/v1 ReplicaSet web-1<web", "v1 Pod a<web-1 metadata: {deletionTimestamp: @1, finalizers: [example.com/keep]}"},
		},
		{
			name: "DaemonSet rolled back to this pod's template", now: 42, want: []string{crash},
			objects: []string{
				"apps/v1 DaemonSet d metadata: {annotations: {deprecated.daemonset.template.generation: '3'}}, " +
					"status: {observedGeneration: 1, desiredNumberScheduled: 1, currentNumberScheduled: 1, updatedNumberScheduled: 1}",
				podWith("a<d", "", inBackOff) + ", metadata: {labels: {pod-template-generation: '1'}}",
			},
		},
		{name: "quota of a Job", objects: []string{"batch/v1 Job j", warningAt("j", 0, "FailedCreate", "Error creating: "+quota)}, now: 60, want: []string{"failed FailedCreate", "pods: exceeded quota"}},
		{
			name: "webhook down", now: 2, want: []string{"Service/hook+0 has no endpoints"},
			objects: []string{"batch/v1 Job j", "v1 Service hook", warningAt("j", 0, "FailedCreate", `failed calling webhook "h": failed to call webhook: Post "https://hook.prod.svc:443/v?timeout=10s": refused`)},
		},
		{
			name: "failed Job", now: 0.5, want: []string{"failed Error: BackoffLimitExceeded", "exited with code 3", "logs a -c app\n"},
			objects: []string{
				"batch/v1 Job j status: {conditions: [{type: Failed, status: 'True', reason: BackoffLimitExceeded}]}",
				podWith("a<j:Job", "phase: Failed, ", "state: {terminated: {exitCode: 3, reason: Error}}"),
			},
		},
		{
			name: "Job within its backoffLimit", now: 200, want: []string{"pending CrashLoopBackOff"},
			objects: []string{"batch/v1 Job j", "v1 Pod a<j:Job spec: {restartPolicy: OnFailure}, status: {containerStatuses: [{name: app, " + inBackOff + "}]}"},
		},
		{
			name: "old pod blocks", now: 2, want: []string{"pending OldPodBlocksRollout", "next: kubectl -n prod delete pod db-0"},
			objects: []string{"apps/v1 StatefulSet db status: {observedGeneration: 1, replicas: 1, updateRevision: new}", podWith("db-0<db", "", pullBackOff)},
		},
		{
			name: "pods of a custom resource", now: 42, want: []string{"pending CrashLoopBackOff", crash},
			objects: []string{"example.com/v1 App shop", "apps/v1 Deployment web<shop" + webPending[len("apps/v1 Deployment web"):], webSet, podWith("a<web-2", "", inBackOff)},
		},
		{
			name: "missing Pipeline", now: 2, want: []string{`Pipeline "biuld" does not exist; did you mean "build"?`, "recheck: 1m0s"},
			objects: []string{"tekton.dev/v1 PipelineRun r spec: {pipelineRef: {name: biuld}}", "tekton.dev/v1 Pipeline build"},
		},
		{name: "a run with its own copy", objects: []string{"tekton.dev/v1 PipelineRun r spec: {pipelineRef: {name: gone}}, status: {pipelineSpec: {}}"}, now: 99, want: []string{"pending"}},
		{name: "finalizer", objects: []string{"v1 ConfigMap c metadata: {deletionTimestamp: @1, finalizers: [example.com/keep]}"}, now: 2, want: []string{"held by the finalizer example.com/keep"}},
		{name: "event of an earlier attempt", objects: []string{"example.com/v1 App shop", warningAt("shop", -9, "Broken", "old news")}, now: 2, want: []string{"causes: 0"}},
	})
}

func TestSettle(t *testing.T) {
	up := func(status string) []string {
		return []string{webUp, webSet, podWith("a<web-2", podIsReady, "ready: true, "+status)}
	}
	started := up("state: {running: {startedAt: @1}}")
	const probed = "apps/v1 Deployment web spec: {template: {spec: {containers: [{readinessProbe: {}}]}}}, status: {observedGeneration: 1, updatedReplicas: 1, availableReplicas: 1}"
	const flapping = webRolling + ", availableReplicas: 1, conditions: [{type: Available, lastTransitionTime: @80}]}"
	restarted := up(lastCrash + "state: {running: {startedAt: @80}}")
	restarted[0] = flapping
	runScenarios(t, []scenario{
		{name: "with a probe", objects: []string{probed}, now: 1, silent: true, want: []string{"ready"}},
		{name: "not started by this run", objects: started, now: 5, unchanged: true, silent: true, want: []string{"ready"}},
		{name: "settling", objects: started, now: 4.9, want: []string{"pending Settling", "recheck: 5s"}},
		{
			name: "start reported late", now: 5, want: []string{"pending Settling", "recheck: 8s"},
			objects: []string{webUp, webSet, started[2] + ", metadata: {managedFields: [{subresource: status, time: @3}]}"},
		},
		{name: "settled", objects: started, now: 5, want: []string{"ready"}},
		{name: "pods unreadable", objects: started, forbidden: "Pod", now: 2, want: []string{"pending Settling", "recheck: 5s"}},
		{name: "pod not seen running yet", objects: []string{webUp, webSet, "v1 Pod a<web-2"}, now: 2, want: []string{"pending Settling"}},
		{name: "crash not counted yet", objects: []string{webUp, webSet, podWith("a<web-2", "", "state: {terminated: {exitCode: 1}}")}, now: 5, want: []string{"pending CrashLoopBackOff"}},
		{name: "restarted once", objects: up("restartCount: 1, lastState: {terminated: {exitCode: 1}}, state: {running: {startedAt: @3}}"), now: 7, want: []string{"ready"}},
		{name: "between two crashes", objects: restarted, now: 81, progress: 30, unchanged: true, want: []string{"pending CrashLoopBackOff", "recheck: 1m25s"}},
		{name: "between two crashes, in a single look", objects: restarted, now: 81, look: true, want: []string{"failed CrashLoopBackOff"}},
		{name: "seen to pass a moment ago", objects: started, now: 3, passed: 2, unchanged: true, silent: true, want: []string{"ready"}},
		{name: "seen to pass by a fast clock", objects: restarted, now: 81, passed: 200, look: true, want: []string{"failed"}},
		{name: "started by a run that did not wait", objects: started, now: 3, look: true, want: []string{"pending Settling"}},
	})
}

func TestEventStormFoldsIntoOneStableCause(t *testing.T) {
	objects := []string{"example.com/v1 App shop"}
	for _, size := range []int{1, 20, 300} {
		for n := len(objects); n <= size; n++ {
			objects = append(objects, warningAt("shop", n, "SyncFailed", fmt.Sprintf("attempt %d: no database", n)))
		}
		runScenarios(t, []scenario{{name: fmt.Sprint(size), objects: objects, now: 400, want: []string{"pending SyncFailed", "App/shop+0 attempt 1: no database\ncauses: 1"}}})
	}
}
