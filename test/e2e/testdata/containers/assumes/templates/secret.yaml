apiVersion: v1
kind: ServiceAccount
metadata: {name: maker}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: maker}
rules: [{apiGroups: [""], resources: [secrets], verbs: [create]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: maker}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: maker}
subjects: [{kind: ServiceAccount, name: maker}]
---
apiVersion: batch/v1
kind: Job
metadata: {name: maker}
spec:
  template:
    spec:
      serviceAccountName: maker
      restartPolicy: Never
      containers:
        - name: main
          image: registry.example/app:1
          args:
            - call
            - --method=POST
            - '--body={"metadata": {"name": "made"}, "stringData": {"{{ .Values.key }}": "s3cr3t-value"}}'
            - /api/v1/namespaces/{{ .Release.Namespace }}/secrets
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: reader}
spec:
  selector: {matchLabels: {app: reader}}
  template:
    metadata: {labels: {app: reader}}
    spec:
      containers:
        - name: main
          image: registry.example/app:1
          env: [{name: TOKEN, valueFrom: {secretKeyRef: {name: made, key: token}}}]
