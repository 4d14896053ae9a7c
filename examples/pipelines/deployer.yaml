# Enough for apply, diff, rollback and delete in one namespace.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: berth-deployer
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: berth-deployer
rules:
# berth's inventory, lock and revisions.
- apiGroups: [""]
  resources: [secrets]
  verbs: [get, list, create, update, delete]
# The kinds that you deploy. Change these two rules to match.
- apiGroups: [""]
  resources: [configmaps, secrets, serviceaccounts, services]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [apps]
  resources: [deployments]
  verbs: [get, list, watch, create, patch, delete]
# Causes. Without these berth still waits, but cannot say why a pod is stuck.
- apiGroups: [""]
  resources: [pods, pods/log]
  verbs: [get]
- apiGroups: [""]
  resources: [pods, events]
  verbs: [list, watch]
- apiGroups: [apps]
  resources: [replicasets]
  verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: berth-deployer
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: berth-deployer}
subjects:
- {kind: ServiceAccount, name: berth-deployer}
