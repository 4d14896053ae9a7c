# Rules for kinds, in the terms of each operator's API. The first entry that
# covers a kind is its rule. Groups, kinds, reasons and values take * and ?.
#
#   kinds    left out: every kind of the groups.
#   status   never: ready once applied. sometimes: no status means ready.
#            routed: written by a gateway, if there is one. Left out: awaited.
#   spec     checks that hold whatever generation the status is about.
#   checks   checks on the status of the current generation. A check names a
#            condition (and reasons), a field (and what it is), or both. The
#            first that matches decides; if none does, the conventions do.
#            It may set the verdict's reason and message. With unlike in place
#            of is, it matches if the two fields are set and differ.
#   require  conditions that must be true as well.
#   ignore   conditions that say nothing about the deploy.
#   words    the operator's own words, added to the sets of words.yaml.

- name: cert-manager
  groups: [cert-manager.io]
  kinds: [CertificateRequest]
  checks:
    - {state: failed, condition: Denied=True}
    - {state: failed, condition: InvalidRequest=True}
    - {state: failed, condition: Ready=False, reasons: [Failed, Denied]}
  require: [Ready]
- name: cert-manager
  groups: [cert-manager.io]
  require: [Ready]
- name: cert-manager
  groups: [acme.cert-manager.io]
  checks:
    - {state: failed, field: status.state, is: [invalid, expired, errored]}
    # An ACME order that is "ready" has yet to be finalised.
    - {state: pending, field: status.state, is: [ready]}

- name: Gateway API
  groups: [gateway.networking.k8s.io]
  kinds: [ReferenceGrant]
  status: never
- name: Gateway API
  groups: [gateway.networking.k8s.io]
  kinds: [GatewayClass]
  require: [Accepted]
  ignore: [SupportedVersion]
- name: Gateway API
  groups: [gateway.networking.k8s.io]
  kinds: [Gateway, ListenerSet]
  require: [Accepted, Programmed]
- name: Gateway API
  groups: [gateway.networking.k8s.io, gateway.networking.x-k8s.io, gateway.envoyproxy.io]
  kinds: ["*Route", "*Policy"]
  status: routed

- name: Flux
  groups: [notification.toolkit.fluxcd.io]
  kinds: [Alert, Provider]
  status: sometimes # They have had none since v1beta3.
- name: Flux
  groups: [source.toolkit.fluxcd.io]
  kinds: [HelmRepository]
  spec:
    - {state: ready, field: spec.type, is: [oci], reason: Static, message: an OCI repository is static and gets no status}
  require: [Ready]
- name: Flux
  groups: ["*.toolkit.fluxcd.io"]
  checks:
    - {state: pending, field: metadata.annotations.reconcile.fluxcd.io/requestedAt, unlike: status.lastHandledReconcileAt}
  require: [Ready]
  # Ready already takes account of these, and a failed test may be waived.
  ignore: [TestSuccess, Remediated]

- name: Argo
  groups: [argoproj.io]
  kinds: [AppProject, "*Template", WorkflowEventBinding]
  status: never
- name: Argo Workflows
  groups: [argoproj.io]
  kinds: [CronWorkflow]
  status: sometimes
- name: Argo
  groups: [argoproj.io]
  kinds: [Workflow, AnalysisRun, Experiment]
  checks:
    - {state: failed, field: status.phase, is: [Failed, Error]}
    - {state: ready, field: status.phase, is: [Succeeded, Successful]}
    - {state: pending, field: status.phase, is: ["?*"]}
- name: Argo Rollouts
  groups: [argoproj.io]
  kinds: [Rollout]
  checks:
    - {state: pending, condition: InvalidSpec=True} # A missing Service is one, and may yet come.
    - {state: failed, condition: Progressing=False, reasons: [RolloutAborted]}
    - {state: pending, field: metadata.annotations.rollout.argoproj.io/workload-generation, unlike: status.workloadObservedGeneration}
    - {state: paused, field: status.phase, is: [Paused]}
    - {state: ready, field: status.phase, is: [Healthy]}
    - {state: pending, field: status.phase, is: [Progressing, Degraded]}
    - {state: paused, field: status.pauseConditions.reason, is: ["?*"]}
- name: Argo CD
  groups: [argoproj.io]
  kinds: [Application]
  checks:
    - {state: pending, field: status.conditions.type, is: ["*Error"]}
    - {state: pending, field: status.operationState.phase, is: [Running, Terminating]}
    - {state: pending, field: operation.sync, is: ["*"], reason: SyncRequested, message: a sync is requested and has not finished}
    - {state: pending, field: status.sync.status, is: [OutOfSync, Unknown]}
    - {state: paused, field: status.health.status, is: [Suspended]} # One of its own objects is.
    - {state: ready, field: status.health.status, is: [Healthy]}
- name: Argo CD
  groups: [argoproj.io]
  kinds: [ApplicationSet]
  require: [ResourcesUpToDate]

- name: Tekton
  groups: [tekton.dev]
  kinds: [PipelineRun, TaskRun, CustomRun, Run]
  spec:
    - {state: paused, field: spec.status, is: [PipelineRunPending, TaskRunPending], reason: Pending, message: spec.status holds the run back}
  checks:
    - {state: ready, condition: Succeeded=True}
    - {state: failed, condition: Succeeded=False}
    - {state: pending, condition: Succeeded=Unknown}
  require: [Succeeded]
- name: Tekton
  groups: [tekton.dev, triggers.tekton.dev]
  kinds: ["*Task", Pipeline, StepAction, VerificationPolicy, "*Trigger*", "*Interceptor"]
  status: never

- name: Knative
  groups: [serving.knative.dev, eventing.knative.dev, messaging.knative.dev, sources.knative.dev, flows.knative.dev]
  kinds: [Service, Configuration, Revision, Route, DomainMapping, Broker, Trigger, "*Channel", Subscription, "*Source", SinkBinding, Sequence, Parallel]
  checks:
    - {state: ready, condition: Ready=True}
  require: [Ready]

- name: Crossplane
  groups: ["*.crossplane.io", "*.upbound.io"]
  kinds: ["*ProviderConfig", "*ProviderConfigUsage", Composition, CompositionRevision, EnvironmentConfig, DeploymentRuntimeConfig, ControllerConfig, StoreConfig, ImageConfig, Lock]
  status: sometimes
- name: Crossplane
  groups: [apiextensions.crossplane.io]
  kinds: [CompositeResourceDefinition]
  require: [Established]
- name: Crossplane
  groups: [pkg.crossplane.io]
  kinds: [Provider, Configuration, Function]
  checks:
    - {state: pending, field: spec.package, unlike: status.currentIdentifier}
  require: [Installed, Healthy]
- name: Crossplane
  groups: [apiextensions.crossplane.io]
  kinds: [ManagedResourceDefinition]
  checks:
    - {state: paused, condition: Established=False, reasons: ["Inactive*"]}
  require: [Established]
- name: Crossplane
  groups: [ops.crossplane.io]
  kinds: [Operation]
  checks:
    - {state: failed, condition: Succeeded=False}
  require: [Succeeded]
- name: Crossplane
  groups: [pkg.crossplane.io, apiextensions.crossplane.io, ops.crossplane.io, protection.crossplane.io]
  ignore: [RuntimeActive] # A provider is scaled to zero until one of its kinds is used.
- name: Crossplane
  groups: ["*.crossplane.io", "*.upbound.io"]
  checks:
    - {state: pending, condition: LastAsyncOperation=False}
    - {state: pending, condition: AsyncOperation=False} # An update is running, while Ready stays true.
  require: [Ready]

- name: Cluster API
  groups: [cluster.x-k8s.io, "*.cluster.x-k8s.io"]
  kinds: ["*Template", "*Identity", MachineDrainRule, ClusterResourceSetBinding, IPAddress]
  status: never
- name: Cluster API
  groups: [cluster.x-k8s.io]
  kinds: [Machine]
  spec:
    - &pausedByAnnotation {state: paused, field: metadata.annotations.cluster.x-k8s.io/paused, is: ["*"], message: the annotation cluster.x-k8s.io/paused is set}
  checks:
    - &pausedByCluster {state: paused, condition: Paused=True} # Its Cluster asks for that.
    - &failureMessage {state: failed, field: status.failureMessage, is: ["?*"]}
    - &failureReason {state: failed, field: status.failureReason, is: ["?*"]}
    - {state: pending, field: status.phase, is: [Provisioned], message: the machine has not become a node yet}
- name: Cluster API
  groups: [cluster.x-k8s.io, controlplane.cluster.x-k8s.io]
  kinds: [Cluster, MachineSet, MachineDeployment, MachinePool, KubeadmControlPlane]
  spec: [*pausedByAnnotation]
  checks:
    - *pausedByCluster
    - *failureMessage
    - *failureReason
    - {state: pending, field: status.phase, is: [Provisioned], condition: ControlPlaneReady=False}

- name: Prometheus Operator
  groups: [monitoring.coreos.com]
  kinds: [ServiceMonitor, PodMonitor, Probe, PrometheusRule, ScrapeConfig, AlertmanagerConfig]
  status: never # Their status is behind a feature gate, and lists only who selects them.
- name: Prometheus Operator
  groups: [monitoring.coreos.com]
  kinds: [Prometheus, PrometheusAgent, Alertmanager, ThanosRuler]
  checks:
    - {state: pending, condition: Reconciled=False}
    - {state: pending, condition: Available=False}
    - {state: pending, condition: Available=Degraded}
    # The counts add up all shards, so they do not compare with spec.replicas.
    - {state: ready, condition: Available=True}
  require: [Available]

- name: External Secrets
  groups: [generators.external-secrets.io]
  status: never
- name: External Secrets
  groups: [external-secrets.io]
  checks:
    - {state: pending, condition: Ready=True, reasons: [SecretMissing, SecretDeleted, ResourceMissing, ResourceDeleted]}
  require: [Ready]

- name: KEDA
  groups: [keda.sh]
  kinds: ["*TriggerAuthentication"]
  status: never
- name: KEDA
  groups: [keda.sh]
  kinds: [ScaledObject, ScaledJob]
  spec:
    - {state: paused, field: metadata.annotations.autoscaling.keda.sh/paused-replicas, is: ["?*"], message: the annotation autoscaling.keda.sh/paused-replicas is set}
  require: [Ready]
  ignore: [Active] # It says whether there is load.

- name: Strimzi
  groups: [kafka.strimzi.io]
  kinds: [KafkaNodePool]
  status: sometimes # Its Kafka reports for it.
- name: Strimzi
  groups: [kafka.strimzi.io]
  kinds: [KafkaRebalance]
  spec:
    - {state: ready, field: metadata.annotations.strimzi.io/rebalance-template, is: ["true"], reason: Template, message: a template is not run}
  checks:
    - {state: pending, condition: ProposalReady=True, field: metadata.annotations.strimzi.io/rebalance-auto-approval, is: ["true"]}
    - {state: paused, condition: ProposalReady=True, message: the proposal awaits approval}
  require: [Ready]
- name: Strimzi
  groups: [kafka.strimzi.io]
  checks:
    - {state: pending, field: status.connectorStatus.tasks.state, is: [FAILED]}
    - {state: pending, field: status.connectors.tasks.state, is: [FAILED]}
    - {state: paused, condition: Unmanaged=True}
  require: [Ready]

- name: CloudNativePG
  groups: [postgresql.cnpg.io]
  kinds: [Cluster]
  spec:
    - {state: paused, field: metadata.annotations.cnpg.io/hibernation, is: ["on"], message: the cluster is hibernated}
    - {state: paused, field: metadata.annotations.cnpg.io/reconciliationLoop, is: [disabled], message: reconciliation is disabled}
  checks:
    - {state: paused, field: status.phase, is: [Waiting for user action]} # The spec asks for supervised updates.
    - {state: failed, field: status.phase, is: ["Cluster is unrecoverable*"]}
    - {state: pending, field: spec.imageName, unlike: status.image}
    - {state: pending, field: status.image, unlike: status.pgDataImageInfo.image} # A major upgrade.
  ignore: [LastBackupSucceeded]
- name: CloudNativePG
  groups: [postgresql.cnpg.io]
  kinds: [Backup]
  checks:
    - {state: failed, field: status.phase, is: [failed]}
- name: CloudNativePG
  groups: [postgresql.cnpg.io]
  kinds: [ScheduledBackup, Pooler, "*ImageCatalog"]
  status: sometimes

- name: Operator Lifecycle Manager
  groups: [operators.coreos.com]
  kinds: [Subscription]
  checks:
    - {state: paused, condition: InstallPlanPending=True, reasons: [RequiresApproval], field: status.installedCSV, is: ["?*"]}
  ignore: [InstallPlanMissing] # A plan that has run may be removed; the state tells.
  words: {good: atlatestknown}
- name: Operator Lifecycle Manager
  groups: [operators.coreos.com]
  kinds: [OperatorGroup]
  status: sometimes

- name: Flink
  groups: [flink.apache.org]
  spec:
    - {state: paused, field: spec.job.state, is: [suspended], reason: Suspended}
  checks:
    - {state: ready, field: status.jobStatus.state, is: [FINISHED]}

- name: KubeVirt
  groups: [kubevirt.io]
  kinds: [VirtualMachine]
  checks:
    - {state: paused, condition: Paused=True, reasons: [PausedByUser]}
    - {state: paused, condition: Ready=False, field: spec.runStrategy, is: [Manual, Halted]}
  require: [Ready]
  words: {phase: printablestatus, advisory: migratable}
- name: KubeVirt
  groups: [kubevirt.io]
  kinds: [VirtualMachineInstance]
  words: {advisory: migratable}

- name: AWS Controllers for Kubernetes
  groups: ["*.services.k8s.aws"]
  words: {essential: resourcesynced}

- name: Karpenter
  groups: [karpenter.sh]
  kinds: [NodeClaim]
  words: {advisory: consolidatable}

- name: GitOps Promoter
  groups: [promoter.argoproj.io]
  kinds: [CommitStatus]
  checks:
    - {state: ready, condition: Ready=True} # Its phase is that of the check which it reports.
  require: [Ready]

- name: Keptn
  groups: [metrics.keptn.sh]
  kinds: [KeptnMetric]
  status: sometimes # A metric with a value has nothing else to report.
  words: {error: errmsg}

# Configuration that is read, but as a rule not reported on.
- name: Istio
  groups: [networking.istio.io, security.istio.io, telemetry.istio.io, extensions.istio.io]
  status: sometimes
  checks:
    - {state: pending, field: status.validationMessages.level, is: [ERROR], reason: ValidationError}
- name: configuration
  groups: [traefik.io, traefik.containo.us, crd.projectcalico.org]
  status: sometimes
- name: configuration
  groups: [cilium.io]
  kinds: ["*NetworkPolicy"]
  status: sometimes
- name: configuration
  groups: [snapshot.storage.k8s.io, groupsnapshot.storage.k8s.io]
  kinds: ["*Class"]
  status: never
- name: configuration
  groups: [autoscaling.k8s.io]
  status: never # Like a horizontal autoscaler, a vertical one never holds a deploy.
- name: configuration
  groups: [metallb.io, configuration.konghq.com, k8s.cni.cncf.io, constraints.gatekeeper.sh, elbv2.k8s.aws]
  status: sometimes
