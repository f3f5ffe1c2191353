apiVersion: rehearse/v1
kind: WalkReceipt
metadata:
  createdAt: "2026-12-25T15:30:48Z"
  name: apps
  specSHA256: e6706f97558306245a34a1b54ba7af0160e34f1d814f9f4d2442ec1ca66618a8
spec:
  applications:
  - destination: in-cluster
    destinationNamespace: default
    health: Healthy
    name: web
    namespace: argocd
    objectCount: 1
    operation: Succeeded
    phases:
    - health: Healthy
      phase: install
      result: pass
      sync: Synced
    project: default
    result: pass
    sources:
    - path: web
      repoURL: https://git.example/platform.git
      revision: 55a1917743cac47e02eefdde188fabb0320ac3ad
    step: 1
    sync: Synced
    wave: 0
  artifacts:
  - destination: in-cluster
    kind: objects
    leg: argocd
    path: artifacts/argocd-install-objects-bb2c0af58f6c.yaml
    phase: install
    sha256: bb2c0af58f6cec1a6acbe5dafe9b2060f3d26352c10addf5d9d73bbffe2f5a06
  - destination: in-cluster
    kind: events
    leg: argocd
    path: artifacts/argocd-install-events-37517e5f3dc6.yaml
    phase: install
    sha256: 37517e5f3dc66819f61f5a7bb8ace1921282415f10551d2defa5c3eb0985b570
  - application: web
    destination: in-cluster
    kind: argocd-status
    leg: argocd
    path: artifacts/argocd-install-argocd-status-f3a82487a8d3.yaml
    phase: install
    sha256: f3a82487a8d3d02d453a76fe312abf87438dbdeb16774abd46779db5f586d6ec
  - application: web
    destination: in-cluster
    kind: argocd-tree
    leg: argocd
    path: artifacts/argocd-install-argocd-tree-f125704be566.yaml
    phase: install
    sha256: f125704be566b7113cede4426bf0d7fc32fd760974fef31765340f86a740736f
  assumptions: []
  cluster: embedded
  command:
    args:
    - walk
    - --offline=true
    - --sources=platform/sources.yaml
    - --phases=install
    - platform/apps
    dir: ..
  destinations:
  - facts:
    - name: default
      sha256: 240862487e5b8392ae0fc0a0c84b1e67635d6ad9e8edacc2792d1ebba78e06d1
    name: in-cluster
    server: https://kubernetes.default.svc
  findings: []
  inputs:
    files:
    - name: platform/apps/web.yaml
      sha256: ca2e04fc12b32e7f361085f30a58832581b6c3cd2e2203ce64990f643d8798ef
    offline: true
    order: waves
    paths:
    - platform/apps
    phases:
    - install
    sources:
    - origin: replaced
      repoURL: https://git.example/platform.git
      revision: 55a1917743cac47e02eefdde188fabb0320ac3ad
      sha256: 55a1917743cac47e02eefdde188fabb0320ac3ad15748d28d377e65f14947ae0
      use: .
  notCovered:
  - 'no container ran: image pulls, crashes, probes and memory limits are not covered'
  - the kubelet, the volume provisioner, the load balancer, the ingress controller
    and metrics were simulated
  - 'no webhook or operator ran: what they would change, refuse or create is not covered,
    beyond the assumptions'
  - 'no traffic flowed: network policies, DNS and Helm''s tests are not covered'
  - 'not asked for: resync, rollback, uninstall, upgrade'
  - 'not automated, and synced here as a person would: web'
  operationTimings:
  - name: read inputs
    seconds: 0.005
    start: 0
  - name: walk
    seconds: 3.595
    start: 0.005
  - name: start Argo CD
    seconds: 1.968
    start: 0.01
  - name: render
    seconds: 0.392
    start: 2.005
  - name: start in-cluster
    seconds: 0.358
    start: 2.009
  - name: wave 0 (1)
    phase: install
    seconds: 0.938
    start: 2.486
  - name: diagnose
    seconds: 0.001
    start: 3.6
  races: []
  result: pass
  seconds: 3.605
  versions:
    argocd: v3.6.7
    helm: v4.3.2
    kubernetes: v1.37.2
    rehearse: devel
  wavesOrdered: true
