apiVersion: v1
kind: ConfigMap
metadata:
  name: paint
  labels: {guarded: "yes"}
  annotations: {helm.sh/hook: post-install}
data:
  colour: {{ .Values.colour }}
