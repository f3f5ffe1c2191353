resources: [../base]
patches:
  - target: {kind: HelmRelease, name: shop}
    patch: |
      - {op: add, path: /spec/values/replicas, value: 3}
