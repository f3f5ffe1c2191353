apiVersion: rehearse/v1
kind: WalkReceipt
metadata:
  createdAt: "2026-12-31T00:17:48Z"
  name: sample
  specSHA256: 1674997525d004d80948aca81dbd893d360d3e7b9566e216497940c6a417df7e
spec:
  applications:
  - destination: in-cluster
    destinationNamespace: shop
    health: Healthy
    name: shop
    namespace: argocd
    objectCount: 1
    operation: Succeeded
    phases:
    - health: Healthy
      phase: upgrade
      result: pass
      sync: Synced
    - health: Healthy
      phase: resync
      result: pass
      sync: Synced
    - health: Healthy
      phase: install
      result: pass
      sync: Synced
    project: default
    result: pass
    sources:
    - path: shop
      repoURL: https://git.example/org/ops.git
      revision: 31cb5903e2772ac2ea93d23ded752acd8a21a204
      targetRevision: HEAD
    step: 1
    sync: Synced
    wave: 0
  artifacts:
  - destination: in-cluster
    kind: objects
    leg: argocd
    path: artifacts/argocd-upgrade-objects-7bba49d56d32.yaml
    phase: upgrade
    sha256: 7bba49d56d32a37e12504ed5a7a87d53bae15756010ecd064f843bc774d319a7
  - destination: in-cluster
    kind: events
    leg: argocd
    path: artifacts/argocd-upgrade-events-64470b8090e3.yaml
    phase: upgrade
    sha256: 64470b8090e39593084c4d0062460075c370cb2a3fa4c237bc06983b99732eb9
  - application: shop
    destination: in-cluster
    kind: argocd-status
    leg: argocd
    path: artifacts/argocd-upgrade-argocd-status-bf002b5093bb.yaml
    phase: upgrade
    sha256: bf002b5093bbe25ff437c44a033e398932e9f1c52a196dbf8d29eb441542c7a1
  - application: shop
    destination: in-cluster
    kind: argocd-tree
    leg: argocd
    path: artifacts/argocd-upgrade-argocd-tree-602ce72f8d78.yaml
    phase: upgrade
    sha256: 602ce72f8d781c5a1b148c5ad9766b241c186abfeb1b7afb9ece08105fc1f445
  - destination: in-cluster
    kind: objects
    leg: argocd
    path: artifacts/argocd-resync-objects-7bba49d56d32.yaml
    phase: resync
    sha256: 7bba49d56d32a37e12504ed5a7a87d53bae15756010ecd064f843bc774d319a7
  - destination: in-cluster
    kind: events
    leg: argocd
    path: artifacts/argocd-resync-events-64470b8090e3.yaml
    phase: resync
    sha256: 64470b8090e39593084c4d0062460075c370cb2a3fa4c237bc06983b99732eb9
  - application: shop
    destination: in-cluster
    kind: argocd-status
    leg: argocd
    path: artifacts/argocd-resync-argocd-status-7cd8a3424b64.yaml
    phase: resync
    sha256: 7cd8a3424b649db4dfa5b9316cb4e140204e893cabb1b8908b820fd2988fd455
  - application: shop
    destination: in-cluster
    kind: argocd-tree
    leg: argocd
    path: artifacts/argocd-resync-argocd-tree-602ce72f8d78.yaml
    phase: resync
    sha256: 602ce72f8d781c5a1b148c5ad9766b241c186abfeb1b7afb9ece08105fc1f445
  - destination: in-cluster
    kind: objects
    leg: argocd
    path: artifacts/argocd-install-objects-1cf4479ba0fc.yaml
    phase: install
    sha256: 1cf4479ba0fc16d6d3991904e036bc3f7faad600cb5027c0e4c348cd7ba4dd02
  - destination: in-cluster
    kind: events
    leg: argocd
    path: artifacts/argocd-install-events-ebd3222b6e88.yaml
    phase: install
    sha256: ebd3222b6e88008e756a14d400ab50030051bc28d4e6e186120bd0c07f0462e4
  - application: shop
    destination: in-cluster
    kind: argocd-status
    leg: argocd
    path: artifacts/argocd-install-argocd-status-bf002b5093bb.yaml
    phase: install
    sha256: bf002b5093bbe25ff437c44a033e398932e9f1c52a196dbf8d29eb441542c7a1
  - application: shop
    destination: in-cluster
    kind: argocd-tree
    leg: argocd
    path: artifacts/argocd-install-argocd-tree-147c226e6bf1.yaml
    phase: install
    sha256: 147c226e6bf1d3fb9c649c401a4fd9a427c60dbd97da330c2f5bd85696c1d364
  assumptions: []
  cluster: embedded
  destinations:
  - facts:
    - name: default
      sha256: 240862487e5b8392ae0fc0a0c84b1e67635d6ad9e8edacc2792d1ebba78e06d1
    name: in-cluster
    server: https://kubernetes.default.svc
  findings: []
  headerSHA256: c88f8081a206767b9f4baea101f267ea28c3851c96ae0ea155c6884696b7a997
  inputs:
    changedSince: main
    files:
    - name: apps/shop.yaml
      sha256: b7ac07e9c6a9c08bb8348385fb9469d8c6d9077cc36420440c5b09f8c4873ab4
    from: 5a99ee3723e47cef4265a77668951d94c592ebbc
    fromFiles:
    - name: apps/shop.yaml
      sha256: b7ac07e9c6a9c08bb8348385fb9469d8c6d9077cc36420440c5b09f8c4873ab4
    fromSources:
    - origin: commit
      repoURL: https://git.example/org/ops.git
      revision: 5a99ee3723e47cef4265a77668951d94c592ebbc
      sha256: 7a6ac9e60508e909c4e10c77e7787cbdf0c29223d2a941fc176f5fd80e82af2b
      targetRevision: HEAD
    offline: true
    order: waves
    paths: []
    phases:
    - install
    - resync
    - upgrade
    sources:
    - origin: commit
      repoURL: https://git.example/org/ops.git
      revision: 31cb5903e2772ac2ea93d23ded752acd8a21a204
      sha256: 430bd10511a30031d90a8d4beeed641acc36b943ac1e2421757ed79469b7555c
      targetRevision: HEAD
    waivers:
      name: .rehearse.yaml
      sha256: 38e0b9de817f645c4bec37c0d4a3e58baecccb040f5718dc069a72c7385a0bed
  notCovered:
  - 'no container ran: image pulls, crashes, probes and memory limits are not covered'
  - the kubelet, the volume provisioner, the load balancer, the ingress controller
    and metrics were simulated
  - 'no webhook or operator ran: what they would change, refuse or create is not covered,
    beyond the assumptions'
  - 'no traffic flowed: network policies, DNS and Helm''s tests are not covered'
  - 'not asked for: rollback, uninstall'
  operationTimings:
  - name: compare with main
    seconds: 0.57
    start: 0
  - name: read inputs
    seconds: 0.001
    start: 0.571
  - name: walk
    seconds: 3.886
    start: 0.572
  - name: start Argo CD
    seconds: 0.973
    start: 0.572
  - name: render
    seconds: 0.197
    start: 1.55
  - name: start in-cluster
    seconds: 0.155
    start: 1.552
  - name: render
    seconds: 0.003
    start: 1.747
  - name: wave 0 (1)
    phase: base
    seconds: 0.425
    start: 1.8
  - name: wave 0 (1)
    phase: base
    seconds: 0.069
    start: 2.26
  - name: all 1
    phase: base
    seconds: 0.058
    start: 2.353
  - name: wave 0 (1)
    phase: upgrade
    seconds: 0.283
    start: 2.452
  - name: all 1
    phase: resync
    seconds: 0.089
    start: 2.756
  - name: start Argo CD
    seconds: 0.88
    start: 2.897
  - name: render
    seconds: 0.199
    start: 3.777
  - name: start in-cluster
    seconds: 0.167
    start: 3.778
  - name: wave 0 (1)
    phase: install
    seconds: 0.386
    start: 4.016
  - name: diagnose
    seconds: 0.007
    start: 4.458
  races: []
  result: pass
  seconds: 4.475
  versions:
    argocd: v3.6.7
    helm: v4.3.3
    kubernetes: v1.37.2
    rehearse: devel
  wavesOrdered: true
