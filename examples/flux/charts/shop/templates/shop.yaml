apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: shop}
spec:
  dnsNames:
    - {{ .Values.host }}
  issuerRef: {kind: ClusterIssuer, name: internal}
  secretName: shop-tls
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: shop}
spec:
  replicas: {{ .Values.replicas }}
  selector: {matchLabels: {app: shop}}
  template:
    metadata: {labels: {app: shop}}
    spec:
      containers:
        - name: shop
          image: registry.example/shop:{{ .Values.tag }}
          envFrom: [{secretRef: {name: login}}]
          volumeMounts: [{name: tls, mountPath: /tls}]
      volumes:
        - {name: tls, secret: {secretName: shop-tls}}
