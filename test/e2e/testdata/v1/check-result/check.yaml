apiVersion: rehearse/v1
applicationCount: 1
applications:
- affected: true
  change: changed
  diff:
  - change: changed
    fields:
    - field: spec.template.spec.containers[name=main].image
      from: registry.example/shop:1
      to: registry.example/shop:2
    object:
      apiVersion: apps/v1
      kind: Deployment
      name: shop
  files:
  - shop/all.yaml
  name: shop
  namespace: argocd
  reason: shop/all.yaml changed
base: 5a99ee3723e47cef4265a77668951d94c592ebbc
baseName: main
changedFiles: 2
chartCount: 1
images:
- from: registry.example/shop:1
  in:
  - shop
  to: registry.example/shop:2
kind: Check
notJudged: []
result: pass
seconds: 7.781
