apiVersion: v1
items:
- apiVersion: v1
  data:
    a: b
  kind: ConfigMap
  metadata:
    creationTimestamp: "2026-12-25T16:17:24Z"
    name: c
    namespace: shop
    resourceVersion: "79"
    uid: 4deabfb9-bbd0-40f5-8937-1a331e9467a8
kind: List
