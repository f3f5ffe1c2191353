apiVersion: apps/v1
kind: Deployment
metadata: {name: shop}
spec:
  selector: {matchLabels: {app: shop}}
  template:
    metadata: {labels: {app: shop}}
    spec:
      volumes:
        - name: tls
          secret: {secretName: shop-tls}
      containers:
        - name: shop
          image: registry.example/shop:1.0.0
          volumeMounts: [{name: tls, mountPath: /tls}]
          env:
            - name: PASSWORD
              valueFrom:
                secretKeyRef: {name: shop-database, key: password}
