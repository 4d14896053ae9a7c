{apiVersion: v1, kind: ConfigMap, metadata: {name: plain, labels: {a: b}}, data: {html: "<a & b>", text: "é\n"}}
---
{apiVersion: v1, kind: Secret, metadata: {name: folded, namespace: other}, stringData: {password: hunter2}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: aggregated, namespace: dropped}, aggregationRule: {}, rules: []}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: exported, uid: "1", creationTimestamp: null}, spec: {replicas: 2}, status: {replicas: 1}}
---
{apiVersion: batch/v1, kind: Job, metadata: {generateName: generated-}}
---
{apiVersion: batch/v1, kind: Job, metadata: {name: twice, annotations: {helm.sh/hook: "pre-upgrade,post-upgrade"}}}
---
{apiVersion: batch/v1, kind: Job, metadata: {name: both, annotations: {helm.sh/hook: post-install, argocd.argoproj.io/hook: PreSync}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: test, annotations: {helm.sh/hook: test}}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: local, annotations: {config.kubernetes.io/local-config: "true"}}}
