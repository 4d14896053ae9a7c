package health_test

import (
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/yaml"
	"pgregory.net/rapid"

	"berth.dev/berth/health"
)

// customResource returns an object of generation 2. kind is "Kind.group", and
// body is the inside of a YAML flow mapping.
func customResource(t *testing.T, kind, body string) *unstructured.Unstructured {
	t.Helper()
	obj := &unstructured.Unstructured{Object: map[string]any{}}
	if err := yaml.Unmarshal([]byte("--- {"+body+"}"), &obj.Object); err != nil {
		t.Fatal(err)
	}
	obj.SetGroupVersionKind(schema.ParseGroupKind(kind).WithVersion("v1"))
	obj.SetName("demo")
	obj.SetGeneration(2)
	return obj
}

// withConditions writes a status from entries such as Ready=False/Reason@1.
func withConditions(entries string, more ...string) string {
	var items []string
	for entry := range strings.FieldsSeq(entries) {
		entry, generation, dated := strings.Cut(entry, "@")
		kind, rest, _ := strings.Cut(entry, "=")
		status, reason, _ := strings.Cut(rest, "/")
		item := `{type: "` + kind + `", status: "` + status + `", reason: "` + reason + `"`
		if dated {
			item += ", observedGeneration: " + generation
		}
		items = append(items, item+"}")
	}
	return "status: {" + strings.Join(append(more, "conditions: ["+strings.Join(items, ", ")+"]"), ", ") + "}"
}

func TestConventions(t *testing.T) {
	t.Parallel()
	cases := map[health.State][]string{
		health.Ready: {
			withConditions("Ready=True"),
			withConditions("Ready=True@2", `observedGeneration: "2"`),
			withConditions("Ready=True", `observedGeneration: 7d9f8c`),
			withConditions("Ready=True", `observedGeneration: "8575574967"`),
			withConditions("Ready=False Ready=Unknown Ready=True"),
			withConditions("Ready=True@2 Initialized=True@1 Failed=True@1"),
			withConditions("Ready=True Active=False/NoTraffic Warning=True"),
			withConditions("Available=True Progressing=True/NewReplicaSetAvailable"),
			withConditions("Available=True Progressing=False Degraded=False Upgradeable=False"),
			withConditions("AllReplicasReady=True ReconcileSuccess=True NoWarnings=False"),
			withConditions("example.com/app-ready=True"),
			withConditions("PodsReady=True BackupReady=False/Disabled"),
			withConditions("initializing=True ready=True error=True initializing=True ready=True"),
			withConditions("Advertised=True"),
			withConditions("Accepted=True Detached=False/Attached ScalingUp=False"),
			withConditions("Ready=True LastBackupSucceeded=False/BackupFailed"),
			withConditions("Ready=True", "lastError: gone by", "lastBackup: {phase: Failed}", "history: [{phase: Failed}]"),
			`status: {phase: Running}`,
			`status: {state: UP_TO_DATE}`,
			`status: {state: UpgradeComplete}`,
			`status: {health: {status: Healthy}}`,
			`status: {readyToUse: true}`,
			`status: {observedGeneration: 2, url: x}`,
			`status: {conditions: {Ready: {status: "True"}}}`,
			`spec: {replicas: 2}, status: {replicas: 2, readyReplicas: 2}`,
			`spec: {replicas: 5}, status: {desiredReplicas: 2, readyReplicas: 2}`,
			`status: {zones: {a: {state: Accepted}}}`,
			`status: {stage: complete}`,
			`status: {phase: WidgetCreated}`,
			`status: {phase: Running, failedWorkers: 2, pendingWorkers: 1, failurePolicy: Error, progress: 100%}`,
			`status: {phase: Running, currentVersion: v2, targetVersion: v2, isUpgrading: false}`,
			withConditions("Ready=True", "phase: Purple", "backupError: gone by"),
			withConditions("Ready=True/NotDegraded AutoUpgrade=True/Enabled CanUpgrade=True AbleToScale=True"),
			withConditions("Ready=Healthy"),
			withConditions("Ready=True", `members: [{conditions: [{type: Leader, status: "False"}]}]`),
			withConditions("Available=True Progressing=False/ScaledDown"),
			`status: {phase: Running, backups: [{ready: false}]}`,
			withConditions("Ready=True", "recentChecks: [{result: Failed}]", "unhealthyThreshold: 3", "nonModified: true"),
			withConditions("Configured=True", "updateAvailable: false", "availableAddresses: 3", "totalAddresses: 8"),
			withConditions("Ready=True", "peerState: {a: NoError, previous: Failed}"),
			`status: {clusterConditions: [{type: Ready, status: "True"}, {type: Degraded, status: "False"}]}`,
			`spec: {version: 1.2.3}, status: {phase: Running, version: v1.2.3-vendor.1}`,
			`spec: {version: "1.2"}, status: {phase: Running, version: 1.2.7, percentComplete: 100}`,
		},
		health.Pending: {
			``,
			`status: {conditions: [], phase: ""}`,
			`status: {conditions: [{type: Ready}]}`,
			`status: {conditions: {_: null}}`,
			`status: {phase: Running, conditions: [{type: SyncError}]}`,
			`metadata: {deletionTimestamp: "2026-01-01T00:00:00Z"}, ` + withConditions("Ready=True"),
			withConditions("Ready=True Ready=True Ready=False"),
			withConditions("Ready=True", `observedGeneration: "1"`),
			withConditions("Ready=True", `observedGeneration: "3"`),
			withConditions("Ready=True@1"),
			withConditions("Ready=True@1", "observedGeneration: 2"),
			withConditions("Ready=False@1 Stalled=True@1"),
			withConditions("Ready=True Synced=False"),
			withConditions("Ready=True Degraded=True"),
			withConditions("Ready=True Reconciling=True"),
			withConditions("Ready=True", "phase: Upgrading"),
			withConditions("Ready=True", "shards: [{phase: Failed}]"),
			withConditions("NotReady=True"),
			withConditions("Ready=True PodsHealthy=False"),
			withConditions("Ready=True OutOfSync=True"),
			`status: {phase: Setting up primary}`,
			withConditions("Available=True ScalingUp=True"),
			`metadata: {labels: {example.com/status: unhealthy}}, status: {phase: Running}`,
			withConditions("Available=True Progressing=True/ReplicaSetUpdated"),
			withConditions("Available=True Progressing=False/ProgressDeadlineExceeded"),
			withConditions("Complete=True/JobFailed"),
			withConditions("Launched=True Registered=True"),
			withConditions("Configured=True Deployed=False"),
			`status: {phase: Failed}`,
			`status: {expectedNodes: 1}`,
			`status: {phase: NotReady}`,
			`status: {phase: Unhealthy}`,
			`status: {phase: WaitingForReady}`,
			`status: {phase: Frobnicating}`,
			`status: {phase: Stopped}`,
			`status: {phase: Sealed}`,
			`status: {phase: Purple, message: see the log}`,
			`status: {phase: Purple, members: [{phase: Failed}]}`,
			`spec: {paused: false, stopTimeout: 5, tls: {enabled: false}}, status: {phase: Paused}`,
			withConditions("Ready=True Paused=True"),
			withConditions("Purple=True"),
			`status: {state: ConfigOutOfSync}`,
			`status: {phase: Ready, health: yellow}`,
			`status: {errorMessage: no such bucket}`,
			`status: {scale: {statusReplicas: 1/3}}`,
			`status: {instances: [{replicas: 2, readyReplicas: 1}]}`,
			`spec: {replicas: 3}, status: {phase: Running, readyReplicas: 2}`,
			`spec: {replicas: 3}, status: {replicas: 3, updatedReplicas: 3}`,
			`spec: {replicas: 3}, status: {replicas: 4, readyReplicas: 3, updatedReplicas: 3}`,
		},
		health.Failed: {withConditions("Ready=False Stalled=True@2")},
		health.Paused: {
			`spec: {suspend: true}, status: {observedGeneration: 1}`,
			`metadata: {annotations: {example.com/paused: "true"}}`,
			`metadata: {annotations: {example.com/pause-for: upgrade}}, ` + withConditions("Synced=False/ReconcilePaused"),
			`spec: {size: 0}, status: {state: paused, ready: 0}`,
			`spec: {running: false}, status: {phase: Stopped}`,
			`spec: {lifecycle: {desiredPhase: Paused}}, status: {phase: Paused}`,
			`spec: {hibernation: {enabled: true}}, status: {phase: Hibernated}`,
		},
		health.Unverified: {
			`status: {phase: Purple}`, withConditions("PlatformAvailable=True", "phase: Purple"),
			`status: {url: x}`, `status: {state: 1}`, `spec: {scaleTargetRef: {name: a}}, status: {desiredReplicas: 2}`,
		},
	}
	judge := health.NewJudge()
	for want, bodies := range cases {
		for _, body := range bodies {
			if got := judge.Judge(customResource(t, "Widget.example.com", body)); got.State != want || got.Reason == "" {
				t.Errorf("%s\n got %+v, want %s", body, got, want)
			}
		}
	}
}

// The statuses are modelled on operators' API types, and the labels are a model's.
func TestTroubleInAnOperatorsOwnTerms(t *testing.T) {
	t.Parallel()
	judge := health.NewJudge()
	for body, cause := range map[string]string{
		`status: {state: attached, robustness: degraded}`:                                     "robustness is degraded",
		`status: {operatorProgress: Updating}`:                                                "operatorProgress is Updating",
		`status: {phase: ready, isRollingUpdate: true}`:                                       "isRollingUpdate is true",
		`status: {NoMatchingInstances: true}`:                                                 "NoMatchingInstances is true",
		`status: {active: true, problems: [dangling output]}`:                                 "dangling output",
		`status: {provisioningError: no quota}`:                                               "no quota",
		`status: {message: Decryption error}`:                                                 "Decryption error",
		`status: {runners: 2, failedRunners: 2}`:                                              "failedRunners is 2",
		`status: {state: RUNNING, tasks: {total: 2, failed: 1}}`:                              "1 of 2 failed",
		`status: {phase: Running, progress: 0/2}`:                                             "progress is 0/2",
		`status: {phase: Running, currentVersion: v1, targetVersion: v2}`:                     "is to become v2",
		`status: {state: ready, desiredWorkers: 4, readyWorkers: 1}`:                          "readyWorkers is 1 of 4",
		`status: {racks: {a: {members: 3, readyMembers: 1}}}`:                                 "racks.a.readyMembers is 1 of 3",
		`status: {instances: [{replicas: 2, updatedReplicas: 2}]}`:                            "0 of 2 replicas ready",
		`status: {phase: "", version: v1}`:                                                    "phase is not set yet",
		`status: {phase: Build Running}`:                                                      "Build Running",
		`status: {phase: VolumeCreated}`:                                                      "VolumeCreated",
		`status: {observedGeneration: 2, rulesGenerated: false}`:                              "rulesGenerated is false",
		`status: {observedGeneration: 2, ruleStatus: {code: ERROR}}`:                          "ruleStatus.code is ERROR",
		`status: {haStatus: active, statusFailure: no route}`:                                 "no route",
		`status: {desiredInstances: 3, healthyInstances: 1}`:                                  "healthyInstances is 1 of 3",
		withConditions("Ready=True", "lastOperation: {state: Processing}"):                    "lastOperation.state is Processing",
		withConditions("ActivitiesHalted=True/ParentMissing"):                                 "ParentMissing",
		`status: {observedGeneration: 2, reconciliationError: {description: no secret}}`:      "no secret",
		`status: {phase: Scheduled}`:                                                          "Scheduled",
		`status: {observedGeneration: 2, available: Unknown}`:                                 "available is unknown",
		withConditions("Resolved=True", "applying: [node]"):                                   "applying is not empty",
		withConditions("Ready=True", "lastGeneration: 1"):                                     "generation 2",
		withConditions("Ready=True", "store: {phase: Scale}"):                                 "store.phase is Scale",
		`status: {phase: Running, zones: [{current: {version: v1}, desired: {version: v2}}]}`: "zones.current is at v1, and desired at v2",
		withConditions("ChecksPassed=True WellFormed=False"):                                  "WellFormed=False",
		withConditions("Available=True StatefulSetReady=False"):                               "StatefulSetReady=False",
		withConditions("Available=True Progressing=False/RolloutCancelled"):                   "RolloutCancelled",
		`status: {phase: Running, cluster: {readyMembers: 2/3}}`:                              "cluster.readyMembers is 2/3",
		`status: {phase: Running, proxy: {replicas: 2, readyReplicas: 1}}`:                    "proxy: 1 of 2 replicas ready",
		`status: {phase: Running, members: [{conditions: [{type: Ready, status: "False"}]}]}`: "members: Ready=False",
		`status: {racks: {a: {members: 3, updatedMembers: 1}}}`:                               "racks.a.updatedMembers is 1 of 3",
		withConditions("Ready=True RollingRestart=True"):                                      "RollingRestart=True",
		withConditions("Ready=True RestartRequired=True"):                                     "RestartRequired=True",
		withConditions("Available=True/Degraded"):                                             "Available=True: Degraded",
		withConditions("Ready=True/Upgrading"):                                                "Ready=True: Upgrading",
		withConditions("Ready=True ImageCurrent=False/PullingImage"):                          "PullingImage",
		withConditions("Configured=True Storage=Failed"):                                      "Storage=Failed",
		withConditions("Ready=True", "unavailableReplicas: 1"):                                "unavailableReplicas is 1",
		withConditions("Ready=True", "readySites: 1", "desiredReadySites: 2"):                 "readySites is 1 of 2",
		withConditions("Checked=True", "pods: {starting: [a]}"):                               "pods.starting is not empty",
		`status: {clusterConditions: [{type: Degraded, status: "True"}]}`:                     "Degraded=True",
		`spec: {version: 2.0.0}, status: {phase: Running, version: 1.9.4}`:                    "is to become 2.0.0",
		`status: {phase: Running, currentRevision: a, updateRevision: b}`:                     "is to become b",
		`status: {phase: Running, percentComplete: 40}`:                                       "percentComplete is 40",
		`status: {phase: Running, initialized: false}`:                                        "initialized is false",
		`status: {phase: Running, needsRestart: true}`:                                        "needsRestart is true",
		`status: {phase: Running, desired: 3, ready: 3, upToDate: 1}`:                         "1 of 3 replicas updated",
		`status: {phase: Running, desiredShards: 2, updatedShards: 1}`:                        "updatedShards is 1 of 2",
		`status: {phase: StorageInitialized}`:                                                 "StorageInitialized",
		`status: {siteStatus: {a: Copied, b: CopyError}}`:                                     "siteStatus.b is CopyError",
		`status: {zones: {a: {proxyReady: false}}}`:                                           "zones.a.proxyReady is false",
		`status: {statusMessage: invalid password}`:                                           "invalid password",
		withConditions("Synced=True ValidPipeline=False/MissingCapability"):                   "ValidPipeline=False",
	} {
		if got := judge.Judge(customResource(t, "Widget.example.com", body)); got.State != health.Pending || !strings.Contains(got.Message, cause) {
			t.Errorf("%s\n got %+v, want pending for %q", body, got, cause)
		}
	}
}

func TestRulesForKinds(t *testing.T) {
	t.Parallel()
	const (
		route, app, rollout = "HTTPRoute.gateway.networking.k8s.io", "Application.argoproj.io", "Rollout.argoproj.io"
		accepted            = `conditions: [{type: Accepted, status: "True"}]`
		synced              = `status: {health: {status: Healthy}, sync: {status: Synced, comparedTo: {`
		pausedFor           = `status: {phase: Paused, pauseConditions: [{reason: `
	)
	cases := []struct {
		kind, body string
		want       health.State
		reason     string
	}{
		{"DatabaseBackup.example.com", `status: {phase: Running}`, health.Pending, "Running"},
		{"DatabaseBackup.example.com", `status: {phase: Completed}`, health.Ready, "Completed"},
		{"DatabaseBackup.example.com", `status: {phase: Failed, completionTime: "2026-01-01T00:00:00Z"}`, health.Failed, "Failed"},
		{"TuningExperiment.example.com", withConditions("Succeeded=True", "completionTime: t", "failedTrials: [a]"), health.Ready, "Succeeded"},
		{"PoolAutoscaler.example.com", `status: {currentReplicas: 2, desiredReplicas: 2}`, health.Unverified, "UnknownStatus"},
		{"RepairTask.example.com", withConditions("Running=True"), health.Pending, "Running"},
		{"RestoreSession.example.com", `status: {phase: Running}`, health.Pending, "Running"},
		{"TrainJob.example.com", `status: {active: 1}`, health.Pending, "NotFinished"},
		{"Rebalance.example.com", withConditions("Processing=True Completed=True", "completedTime: t"), health.Ready, "Completed"},
		{"Rebalance.example.com", withConditions("Processing=True Completed=True"), health.Pending, "Processing"},
		{"Operation.ops.crossplane.io", withConditions("Synced=True Succeeded=False/PipelineError"), health.Failed, "PipelineError"},
		{"ManagedResourceDefinition.apiextensions.crossplane.io", withConditions("Established=False/InactiveManagedResource"), health.Paused, "InactiveManagedResource"},
		{"Machine.cluster.x-k8s.io", withConditions("Ready=True", "phase: Provisioned"), health.Pending, "Provisioned"},
		{"IPAddress.ipam.cluster.x-k8s.io", ``, health.Ready, "Applied"},
		{"KafkaRebalance.kafka.strimzi.io", withConditions("ProposalReady=True"), health.Paused, "ProposalReady"},
		{"KafkaRebalance.kafka.strimzi.io", `metadata: {annotations: {strimzi.io/rebalance-auto-approval: "true"}}, ` + withConditions("ProposalReady=True"), health.Pending, "ProposalReady"},
		{"KafkaRebalance.kafka.strimzi.io", `metadata: {annotations: {strimzi.io/rebalance-template: "true"}}`, health.Ready, "Template"},
		{"KafkaTopic.kafka.strimzi.io", withConditions("Unmanaged=True"), health.Paused, "Unmanaged"},
		{"KafkaMirrorMaker2.kafka.strimzi.io", withConditions("Ready=True", "connectors: [{tasks: [{state: FAILED}]}]"), health.Pending, "Failed"},
		{"Certificate.cert-manager.io", withConditions("Ready=True Issuing=True/Renewing"), health.Pending, "Renewing"},
		{"CertificateRequest.cert-manager.io", withConditions("Approved=True"), health.Pending, "NotReady"},
		{"CertificateRequest.cert-manager.io", withConditions("Ready=False/Failed"), health.Failed, "Failed"},
		{route, `status: {parents: [{conditions: [{type: Accepted, status: "True"}]}]}`, health.Ready, "Accepted"},
		{route, `status: {parents: [{conditions: [{type: Accepted, status: "False", reason: NotAllowedByListeners}]}]}`, health.Pending, "NotAllowedByListeners"},
		{route, `status: {parents: [{conditions: [{type: Accepted, status: "True", observedGeneration: 1}]}]}`, health.Pending, "GenerationNotObserved"},
		{"Gateway.gateway.networking.k8s.io", withConditions("Accepted=True"), health.Pending, "NotProgrammed"},
		{"HelmRepository.source.toolkit.fluxcd.io", `spec: {type: oci}`, health.Ready, "Static"},
		{"Kustomization.kustomize.toolkit.fluxcd.io", withConditions("Ready=False/BuildFailed@2", "observedGeneration: 1"), health.Pending, "BuildFailed"},
		{"Workflow.argoproj.io", `status: {phase: Error}`, health.Failed, "Error"},
		{"Rollout.argoproj.io", withConditions("Progressing=False/RolloutAborted", `observedGeneration: "2"`), health.Failed, "RolloutAborted"},
		{"Rollout.argoproj.io", withConditions("Progressing=False/RolloutAborted", `observedGeneration: "1"`), health.Pending, "GenerationNotObserved"},
		{"Application.argoproj.io", `status: {health: {status: Healthy}, sync: {status: OutOfSync}}`, health.Pending, "OutOfSync"},
		{"Application.argoproj.io", `status: {health: {status: Healthy}, sync: {status: Synced}}`, health.Ready, "Healthy"},
		{"PipelineRun.tekton.dev", withConditions("Succeeded=True/Completed"), health.Ready, "Completed"},
		{"PipelineRun.tekton.dev", withConditions("Succeeded=Unknown/Running"), health.Pending, "Running"},
		{"PipelineRun.tekton.dev", withConditions("Succeeded=False/CouldntGetPipeline"), health.Failed, "CouldntGetPipeline"},
		{"Pipeline.tekton.dev", ``, health.Ready, "Applied"},
		{"Service.serving.knative.dev", withConditions("ConfigurationsReady=True"), health.Pending, "NotReady"},
		{"ProviderConfig.aws.upbound.io", `status: {users: 3}`, health.Ready, "Applied"},
		{"Bucket.s3.aws.upbound.io", withConditions("Synced=True"), health.Pending, "NotReady"},
		{"Machine.cluster.x-k8s.io", `status: {failureReason: CreateError}`, health.Failed, "CreateError"},
		{"Cluster.cluster.x-k8s.io", `metadata: {annotations: {cluster.x-k8s.io/paused: ""}}`, health.Paused, "Paused"},
		{"ServiceMonitor.monitoring.coreos.com", ``, health.Ready, "Applied"},
		{"Prometheus.monitoring.coreos.com", ``, health.Pending, "NoStatus"},
		{"Alertmanager.monitoring.coreos.com", withConditions("Available=Degraded/SomePodsNotReady Reconciled=True"), health.Pending, "SomePodsNotReady"},
		{"ExternalSecret.external-secrets.io", withConditions("Ready=False/SecretSyncedError"), health.Pending, "SecretSyncedError"},
		{"ScaledObject.keda.sh", withConditions("Ready=True Active=False Fallback=False Paused=Unknown"), health.Ready, "Ready"},
		{"KafkaConnector.kafka.strimzi.io", withConditions("Ready=True", "connectorStatus: {tasks: [{state: FAILED}]}"), health.Pending, "Failed"},
		{"Cluster.postgresql.cnpg.io", withConditions("Ready=True LastBackupSucceeded=False/LastBackupFailed", "phase: Cluster in healthy state"), health.Ready, "Ready"},
		{"ScaleOpsRequest.example.com", withConditions("VerticalScaling=True Restart=True", "phase: Successful"), health.Ready, "Successful"},
		{"ScaleOpsRequest.example.com", withConditions("Failed=True", "phase: Successful"), health.Pending, "Failed"},
		{"VirtualService.networking.istio.io", `status: {validationMessages: [{level: INFO}, {level: ERROR}]}`, health.Pending, "ValidationError"},
		{route, `spec: {parentRefs: [{name: a, sectionName: tls}]}, status: {parents: [{parentRef: {name: a}, ` + accepted + `}]}`, health.Ready, "Accepted"},
		{route, `spec: {parentRefs: [{name: a, sectionName: tls}]}, status: {parents: [{parentRef: {name: a, sectionName: web}, ` + accepted + `}]}`, health.Pending, "NoConditions"},
		{route, `spec: {parentRefs: [{name: a}]}, status: {parents: [{parentRef: {name: a}, ` + accepted + `},
			{parentRef: {name: b}, conditions: [{type: Accepted, status: "True", observedGeneration: 1}]}]}`, health.Ready, "Accepted"},
		{route, ``, health.Unverified, "NoStatus"},
		{app, `spec: {source: {path: a, helm: {}}, destination: {name: x}}, ` + synced + `source: {path: a}, destination: {name: x, server: s}}}}`, health.Ready, "Healthy"},
		{app, `spec: {source: {path: a}}, ` + synced + `source: {path: a, helm: {values: v}}}}}`, health.Pending, "SpecNotObserved"},
		{app, `spec: {sources: [{path: a}, {path: b}]}, ` + synced + `source: {repoURL: ""}, sources: [{path: a}]}}}`, health.Pending, "SpecNotObserved"},
		{app, `spec: {destination: {namespace: b}}, ` + synced + `destination: {namespace: a}}}}`, health.Pending, "SpecNotObserved"},
		{app, `operation: {sync: {}}, ` + synced + `}}}`, health.Pending, "SyncRequested"},
		{app, synced + `}, revision: b}, operationState: {phase: Failed, syncResult: {revision: b}}}`, health.Pending, "Failed"},
		{app, synced + `}, revision: b}, operationState: {phase: Failed, syncResult: {revision: a}}}`, health.Ready, "Healthy"},
		{rollout, `spec: {strategy: {blueGreen: {autoPromotionSeconds: 9}}}, ` + pausedFor + `BlueGreenPause}]}`, health.Pending, "BlueGreenPause"},
		{rollout, `spec: {strategy: {blueGreen: {autoPromotionEnabled: false}}}, ` + pausedFor + `BlueGreenPause}]}`, health.Paused, "Paused"},
		{rollout, pausedFor + `InconclusiveAnalysisRun}]}`, health.Pending, "InconclusiveAnalysisRun"},
		{rollout, `status: {phase: Paused, controllerPause: true}`, health.Pending, "Resuming"},
		{rollout, `metadata: {annotations: {rollout.argoproj.io/workload-generation: "3"}}, status: {phase: Healthy, workloadObservedGeneration: "2"}`, health.Pending, "SpecNotObserved"},
		{"Kustomization.kustomize.toolkit.fluxcd.io", `metadata: {annotations: {reconcile.fluxcd.io/requestedAt: b}}, ` + withConditions("Ready=True", "lastHandledReconcileAt: a"), health.Pending, "SpecNotObserved"},
		{"Provider.pkg.crossplane.io", `spec: {package: "p:2"}, ` + withConditions("Installed=True Healthy=True", `currentIdentifier: "p:1"`), health.Pending, "SpecNotObserved"},
		{"Bucket.s3.aws.upbound.io", withConditions("Ready=True Synced=True AsyncOperation=False/Ongoing"), health.Pending, "Ongoing"},
		{"ExternalSecret.external-secrets.io", withConditions("Ready=True", "syncedResourceVersion: 1-ab"), health.Pending, "GenerationNotObserved"},
		{"ExternalSecret.external-secrets.io", `spec: {refreshInterval: "0"}, ` + withConditions("Ready=True", "syncedResourceVersion: 1-ab"), health.Ready, "Ready"},
		{"ExternalSecret.external-secrets.io", withConditions("Ready=True/SecretMissing"), health.Pending, "SecretMissing"},
		{"Cluster.postgresql.cnpg.io", `status: {phase: Cluster is unrecoverable and needs manual intervention}`, health.Failed, "Phase"},
		{"VirtualMachine.kubevirt.io", `spec: {runStrategy: Halted}, ` + withConditions("Ready=False", "printableStatus: Stopped"), health.Paused, "NotReady"},
		{"VirtualMachine.kubevirt.io", `spec: {runStrategy: Always}, ` + withConditions("Ready=False", "printableStatus: Stopped"), health.Pending, "Stopped"},
		{"KeptnMetric.metrics.keptn.sh", `status: {errMsg: no such series}`, health.Pending, "Error"},
		{"Bucket.s3.services.k8s.aws", withConditions("Ready=True ACK.ResourceSynced=False"), health.Pending, "NotResourceSynced"},
		{"Widget.example.com", withConditions("Ready=True Reconciling=True/Ready"), health.Pending, "Ready"},
		{"Cluster.postgresql.cnpg.io", `metadata: {annotations: {cnpg.io/hibernation: "on"}}`, health.Paused, "Hibernation"},
	}
	judge := health.NewJudge()
	for _, c := range cases {
		if got := judge.Judge(customResource(t, c.kind, c.body)); got.State != c.want || got.Reason != c.reason {
			t.Errorf("%s %s\n got %+v, want %s (%s)", c.kind, c.body, got, c.want, c.reason)
		}
	}
}

func TestNeedsStatus(t *testing.T) {
	t.Parallel()
	for kind, want := range map[string]bool{
		"ConfigMap": false, "Role.rbac.authorization.k8s.io": false, "PrometheusRule.monitoring.coreos.com": false,
		"Deployment.apps": true, "Service": true, "Prometheus.monitoring.coreos.com": true, "Widget.example.com": true,
	} {
		if got := health.NewJudge().NeedsStatus(schema.ParseGroupKind(kind)); got != want {
			t.Errorf("NeedsStatus(%s) = %t", kind, got)
		}
	}
}

// statusShapes draws JSON from the names and words that the conventions read.
func statusShapes(depth int) *rapid.Generator[any] {
	scalars := rapid.SampledFrom([]any{nil, true, false, int64(-1), int64(0), int64(2), 1.5, "", " ", "/", "é", "2", "1/3", "True", "False", "Ready", "Stalled", "Failed", "No", "Succeeded"})
	if depth == 0 {
		return scalars
	}
	names := rapid.SampledFrom(strings.Fields(`conditions type status reason message phase state parents listeners observedGeneration
		replicas readyReplicas ready error errors health jobStatus parentRefs name . _`))
	inner := statusShapes(depth - 1)
	return rapid.OneOf(scalars, rapid.SliceOfN(inner, 0, 3).AsAny(), rapid.MapOfN(names, inner, 0, 5).AsAny())
}

func TestAnyStatusGetsTheSameVerdictAloneAndAfterTheGracePeriod(t *testing.T) {
	t.Parallel()
	judge, shapes := health.NewJudge(), statusShapes(4)
	kinds := []string{"Widget.example.com", "TaskRun.tekton.dev", "HTTPRoute.gateway.networking.k8s.io", "Application.argoproj.io"}
	crd := customResource(t, "CustomResourceDefinition.apiextensions.k8s.io", `spec: {versions: [{name: v1, subresources: {status: {}},
		schema: {openAPIV3Schema: {x-kubernetes-preserve-unknown-fields: true}}}]}`)
	late := health.Situation{Now: afterNoon(0), Grace: time.Minute, Resource: "widgets", Cluster: relatedObjects{"widgets.example.com": crd}}
	for seed := range 2000 {
		obj := customResource(t, kinds[seed%len(kinds)], "")
		obj.Object["spec"], obj.Object["status"] = shapes.Example(-seed), shapes.Example(seed)
		alone, final := judge.Judge(obj), judge.Assess(obj, late)
		if alone.State != final.State {
			t.Fatalf("%v: alone %+v, but in the gate %+v", obj.Object, alone, final)
		}
		for _, v := range []health.Verdict{alone, final} {
			if v.State == "" || v.Rule == "" || v.Reason == "" || v.Message == "" {
				t.Fatalf("%v: incomplete verdict %+v", obj.Object, v)
			}
		}
	}
}
