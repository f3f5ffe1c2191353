apiVersion: v1
items:
- apiVersion: v1
  data:
    a: b
  kind: ConfigMap
  metadata:
    creationTimestamp: "2026-12-25T15:30:43Z"
    name: c
    namespace: shop
    resourceVersion: "79"
    uid: 2e134e29-1f7b-4209-9441-568132b02942
kind: List
