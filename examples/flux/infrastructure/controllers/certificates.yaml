apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: certificates, namespace: flux-system}
spec:
  interval: 1h
  releaseName: certificates
  targetNamespace: certificates
  chart:
    spec:
      chart: ./charts/certificates
      sourceRef: {kind: GitRepository, name: flux-system}
  install: {createNamespace: true}
  upgrade: {crds: CreateReplace}
