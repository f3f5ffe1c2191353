apiVersion: rehearse/v1
kind: Package
name: app
chart:
  ref: app
  sha256: 74f5dc00474631f6d1a8d5d6cc1869da2e81de77fd1507dde2f5a7781a190868
bases: [{name: prod, namespace: shop, facts: [facts.yaml]}]
