apiVersion: v1
items:
- apiVersion: v1
  data:
    a: b
  kind: ConfigMap
  metadata:
    annotations:
      argocd.argoproj.io/tracking-id: web:/ConfigMap:default/c
      kubectl.kubernetes.io/last-applied-configuration: |
        {"apiVersion":"v1","data":{"a":"b"},"kind":"ConfigMap","metadata":{"annotations":{"argocd.argoproj.io/tracking-id":"web:/ConfigMap:default/c"},"name":"c","namespace":"default"}}
    creationTimestamp: "2026-12-25T15:30:47Z"
    name: c
    namespace: default
    resourceVersion: "88"
    uid: 9c738332-a088-4602-9e79-c60639fa5f74
kind: List
