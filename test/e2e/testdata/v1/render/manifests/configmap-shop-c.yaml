# Written by rehearse render, from "templates/c.yaml".
apiVersion: v1
data:
  a: b
kind: ConfigMap
metadata:
  name: c
  namespace: shop
