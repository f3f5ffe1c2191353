apiVersion: rehearse/v1
indexSHA256: c7e6662a28656d3a70b21a93837b7fc90ca48e660e9b5797ba7b0fe11e3ad558
kind: Render
namespace: shop
objects:
- apiVersion: v1
  file: manifests/configmap-shop-c.yaml
  kind: ConfigMap
  name: c
  namespace: shop
  sha256: 878e33bc2dcbff9781ea2dd836ecf097480cd724fe41b197dfa5ec1fddadc7df
origin:
  base: prod
  hooks: install
  kubeVersion: v1.37.2
  name: app
  package: app
  sha256: 74f5dc00474631f6d1a8d5d6cc1869da2e81de77fd1507dde2f5a7781a190868
  version: 1.0.0
release: app
requires: |
  apiVersion: rehearse/v1
  kind: Facts
  namespaces:
    - shop
  secrets:
    - namespace: shop
      name: db
      keys:
        - password
sha256: 3671068d29a8abe7e0c57fae0c13537128a50317865f7908084398b5bc347f57
