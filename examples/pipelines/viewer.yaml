# Enough for status, list, history and inspect in one namespace: the built-in
# view role, and the Secrets that it leaves out.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: berth-viewer
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: berth-viewer
rules:
- apiGroups: [""]
  resources: [secrets]
  verbs: [get, list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: berth-viewer
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: berth-viewer}
subjects:
- {kind: ServiceAccount, name: berth-viewer}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: berth-viewer-view
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: view}
subjects:
- {kind: ServiceAccount, name: berth-viewer}
