apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: apps, namespace: flux-system}
spec:
  dependsOn: [{name: configs}]
  interval: 10m
  sourceRef: {kind: GitRepository, name: flux-system}
  path: ./apps/staging
  prune: true
  wait: true
  decryption: {provider: sops, secretRef: {name: sops-age}}
  postBuild:
    substitute: {domain: staging.example}
