# Whoever reaches the gRPC port can read rendered Secrets, as with the stock repo-server.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: rehearse-serve
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: rehearse-serve}
  ingress:
    - from:
        - podSelector:
            matchExpressions:
              - key: app.kubernetes.io/name
                operator: In
                values: [argocd-application-controller, argocd-applicationset-controller, argocd-notifications-controller, argocd-server]
      ports: [{port: 8081}]
    - ports: [{port: 8084}]
---
# Argo CD's own policy for Redis admits only its own pods. This one repeats those, in case that is not installed.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: rehearse-serve-redis
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: argocd-redis}
  ingress:
    - from:
        - podSelector:
            matchExpressions:
              - key: app.kubernetes.io/name
                operator: In
                values: [rehearse-serve, argocd-application-controller, argocd-repo-server, argocd-server]
      ports: [{port: 6379}]
