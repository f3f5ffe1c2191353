apiVersion: external-secrets.io/v1
kind: ExternalSecret
metadata: {name: database}
spec:
  secretStoreRef: {kind: ClusterSecretStore, name: vault}
  target: {name: shop-database}
  data:
    - {secretKey: password, remoteRef: {key: shop/database}}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: shop}
spec:
  secretName: shop-tls
  dnsNames: [shop.example]
  issuerRef: {kind: ClusterIssuer, name: public}
