apiVersion: rehearse/v1
kind: ChartReceipt
metadata:
  createdAt: "2026-12-31T00:17:51Z"
  name: lone
  specSHA256: d7f3bed27a4a36924c1aa621b856b211fe3fd8977aa5f9beba6a518b12c480ea
spec:
  artifacts:
  - kind: objects
    leg: helm
    path: artifacts/helm-install-objects-46edd175ef0e.yaml
    phase: install
    sha256: 46edd175ef0ed7f77f32021dff5509597d751e9acd960e9640f72f539321fd7b
  - kind: events
    leg: helm
    path: artifacts/helm-install-events-37517e5f3dc6.yaml
    phase: install
    sha256: 37517e5f3dc66819f61f5a7bb8ace1921282415f10551d2defa5c3eb0985b570
  - kind: objects
    leg: helm
    path: artifacts/helm-resync-objects-46edd175ef0e.yaml
    phase: resync
    sha256: 46edd175ef0ed7f77f32021dff5509597d751e9acd960e9640f72f539321fd7b
  - kind: events
    leg: helm
    path: artifacts/helm-resync-events-37517e5f3dc6.yaml
    phase: resync
    sha256: 37517e5f3dc66819f61f5a7bb8ace1921282415f10551d2defa5c3eb0985b570
  - kind: objects
    leg: helm
    path: artifacts/helm-upgrade-objects-1f50d589b6eb.yaml
    phase: upgrade
    sha256: 1f50d589b6eb30c6c1ae042823d35dfecb24770b056d740d17ee780031c53fef
  - kind: events
    leg: helm
    path: artifacts/helm-upgrade-events-37517e5f3dc6.yaml
    phase: upgrade
    sha256: 37517e5f3dc66819f61f5a7bb8ace1921282415f10551d2defa5c3eb0985b570
  - kind: objects
    leg: helm
    path: artifacts/helm-rollback-objects-9aa512fcdced.yaml
    phase: rollback
    sha256: 9aa512fcdcedf600dd4ce101a79d27fa5670b776c4044720c86643e77c2bd006
  - kind: events
    leg: helm
    path: artifacts/helm-rollback-events-37517e5f3dc6.yaml
    phase: rollback
    sha256: 37517e5f3dc66819f61f5a7bb8ace1921282415f10551d2defa5c3eb0985b570
  assumptions: []
  cluster: embedded
  command:
    args:
    - suite
    - --changed-since=5a99ee3723e47cef4265a77668951d94c592ebbc
    - lone
    dir: ../../..
  findings: []
  headerSHA256: 6f2e52f71f96df284692b14a8daab2061050094102869e5de9ab4d2ddb451574
  inputs:
    chart:
      name: lone
      ref: lone
      sha256: 57904f4d1821b4f15063ac0fc38b65e076c9030d4cb609e2ac6387550a27993f
      version: 1.0.0
    facts:
    - name: default
      sha256: 240862487e5b8392ae0fc0a0c84b1e67635d6ad9e8edacc2792d1ebba78e06d1
    from:
      name: lone
      ref: lone at 5a99ee3723e47cef4265a77668951d94c592ebbc
      sha256: 0a1fe0dbdc14a7424e11e2c79410bf7e4569df69640e085b4b29525d323a6d22
      version: 1.0.0
    hooks: install
    namespace: default
    phases:
    - install
    - resync
    - upgrade
    release: lone
    serverSide: true
    syncOptions:
    - CreateNamespace=true
    valuesSHA256: ca3d163bab055381827226140568f3bef7eaac187cebd76878e0b63e9e442356
    waivers:
      name: .rehearse.yaml
      sha256: 38e0b9de817f645c4bec37c0d4a3e58baecccb040f5718dc069a72c7385a0bed
  legs:
    helm:
      manifestSHA256: 69e2f0b243be95792f1dfcb743281c11458794ebf63267ac15988ede329c5f3e
      objectCount: 1
      phases:
      - phase: install
        result: pass
      - phase: resync
        result: pass
      - phase: upgrade
        result: pass
      - phase: rollback
        result: pass
      result: pass
  notCovered:
  - 'no container ran: image pulls, crashes, probes and memory limits are not covered'
  - the kubelet, the volume provisioner, the load balancer, the ingress controller
    and metrics were simulated
  - 'no webhook or operator ran: what they would change, refuse or create is not covered,
    beyond the assumptions'
  - 'no traffic flowed: network policies, DNS and Helm''s tests are not covered'
  - 'not asked for: takeover, uninstall, the apply leg, the oci leg, the argocd leg'
  operationTimings:
  - name: read inputs
    seconds: 0.003
    start: 0
  - name: play legs
    seconds: 1.31
    start: 0.003
  - leg: helm
    name: start cluster
    seconds: 0.984
    start: 0.004
  - leg: helm
    name: start cluster
    seconds: 0.963
    start: 0.004
  - leg: helm
    name: install
    seconds: 0.143
    start: 0.967
  - leg: helm
    name: install for upgrade
    seconds: 0.113
    start: 0.988
  - leg: helm
    name: upgrade
    seconds: 0.116
    start: 1.101
  - leg: helm
    name: resync
    seconds: 0.08
    start: 1.11
  - leg: helm
    name: rollback
    seconds: 0.081
    start: 1.217
  - name: diagnose
    seconds: 0.001
    start: 1.313
  - name: find sources
    seconds: 0
    start: 1.315
  result: pass
  seconds: 1.317
  semanticComparison: {}
  upgrade:
    added:
    - apiVersion: v1
      kind: ConfigMap
      name: b
      namespace: default
    changed: []
    removed:
    - apiVersion: v1
      kind: ConfigMap
      name: a
      namespace: default
    restarted: []
  versions:
    argocd: v3.6.7
    helm: v4.3.3
    kubernetes: v1.37.2
    rehearse: devel
