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
    resourceVersion: "80"
    uid: 84ca89e9-69fc-4523-8ec4-340d3796639e
kind: List
