{{- $host := printf "guard.%s.svc" .Release.Namespace }}
{{- $cert := genSelfSignedCert $host nil (list $host) 1 }}
apiVersion: v1
kind: Secret
metadata: {name: guard}
data: {tls.crt: {{ b64enc $cert.Cert }}, tls.key: {{ b64enc $cert.Key }}}
---
apiVersion: v1
kind: Service
metadata: {name: guard}
spec: {selector: {app: guard}, ports: [{port: 443, targetPort: 8443}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: guard}
spec:
  selector: {matchLabels: {app: guard}}
  template:
    metadata: {labels: {app: guard}}
    spec:
      volumes: [{name: tls, secret: {secretName: guard}}]
      containers:
        - name: main
          image: registry.example/app:1
          args: [webhook, --refuse=purple]
          volumeMounts: [{name: tls, mountPath: /tls}]
          readinessProbe: {tcpSocket: {port: 8443}, periodSeconds: 2, timeoutSeconds: 5}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: guard}
webhooks:
  - name: colours.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    timeoutSeconds: 30
    objectSelector: {matchLabels: {guarded: "yes"}}
    rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [configmaps]}]
    clientConfig:
      caBundle: {{ b64enc $cert.Cert }}
      service: {name: guard, namespace: {{ .Release.Namespace }}}
