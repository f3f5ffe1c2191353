apiVersion: v1
items:
- apiVersion: v1
  kind: ConfigMap
  metadata:
    annotations:
      meta.helm.sh/release-name: lone
      meta.helm.sh/release-namespace: default
    creationTimestamp: "2026-12-31T00:17:51Z"
    labels:
      app.kubernetes.io/managed-by: Helm
    name: b
    namespace: default
    resourceVersion: "83"
    uid: b38255c9-f2d7-4ae8-bcfa-58c7e7ca0e54
kind: List
