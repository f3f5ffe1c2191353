- apiVersion: v1
  kind: ConfigMap
  name: c
  namespace: default
