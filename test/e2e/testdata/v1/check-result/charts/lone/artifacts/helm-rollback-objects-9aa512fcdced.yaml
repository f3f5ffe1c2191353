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
    name: a
    namespace: default
    resourceVersion: "88"
    uid: 2dbf22f1-ce6d-4535-8844-0a35bbd22a90
kind: List
