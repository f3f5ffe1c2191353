namespace: shop
resources: [namespace.yaml, release.yaml, login.yaml, backup.yaml]
