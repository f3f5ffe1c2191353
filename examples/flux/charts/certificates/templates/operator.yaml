apiVersion: v1
kind: ServiceAccount
metadata: {name: certificates}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: certificates}
rules:
  - {apiGroups: [cert-manager.io], resources: ["*"], verbs: [get, list, watch, update]}
  - {apiGroups: [""], resources: [secrets], verbs: [create, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: certificates}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: certificates}
subjects:
  - kind: ServiceAccount
    name: certificates
    namespace: {{ .Release.Namespace }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: certificates}
spec:
  selector: {matchLabels: {app: certificates}}
  template:
    metadata: {labels: {app: certificates}}
    spec:
      serviceAccountName: certificates
      containers:
        - {name: operator, image: registry.example/cert-manager:1.0.0}
