apiVersion: rehearse/v1
kind: ChartReceipt
metadata:
  createdAt: "2026-12-25T16:17:24Z"
  name: app
  specSHA256: f63a310f0a55cc1ab13bbc7d66d79a17ec78114c715137682bdb80cb1b1e02bc
spec:
  artifacts:
  - kind: objects
    leg: apply
    path: artifacts/apply-install-objects-ccf85d59fdbc.yaml
    phase: install
    sha256: ccf85d59fdbca85beb467706c38b8c8b84bb80e791730d31e57e636dc518ace4
  - kind: events
    leg: apply
    path: artifacts/apply-install-events-37517e5f3dc6.yaml
    phase: install
    sha256: 37517e5f3dc66819f61f5a7bb8ace1921282415f10551d2defa5c3eb0985b570
  assumptions: []
  cluster: embedded
  command:
    args:
    - chart
    - --kube-version=1.37
    - --base=prod
    - --legs=apply
    - --phases=install
    - package
    dir: ../..
  findings: []
  inputs:
    chart:
      name: app
      ref: package/app
      sha256: 74f5dc00474631f6d1a8d5d6cc1869da2e81de77fd1507dde2f5a7781a190868
      version: 1.0.0
    facts:
    - name: package/facts.yaml
      sha256: 451c2e03675e549eeae5822a054f9c7c514acae16dd75dcc625dfbff6901ac9c
    hooks: install
    namespace: shop
    package:
      base: prod
      name: app
      path: package/package.yaml
      sha256: 1bf5e88833e524b7dad269f2d4ee1f9c28aa860c9e102dd12c5b80b60288401f
    phases:
    - install
    release: app
    renderSHA256: 3671068d29a8abe7e0c57fae0c13537128a50317865f7908084398b5bc347f57
    serverSide: true
    syncOptions:
    - CreateNamespace=true
    valuesSHA256: ca3d163bab055381827226140568f3bef7eaac187cebd76878e0b63e9e442356
  legs:
    apply:
      manifestSHA256: 854131e2fa16f8c13dd76e13558552687f38bc6f34bbf5a6b11274aa833f3667
      objectCount: 1
      phases:
      - phase: install
        result: pass
      result: pass
  notCovered:
  - 'no container ran: image pulls, crashes, probes and memory limits are not covered'
  - the kubelet, the volume provisioner, the load balancer, the ingress controller
    and metrics were simulated
  - 'no webhook or operator ran: what they would change, refuse or create is not covered,
    beyond the assumptions'
  - 'no traffic flowed: network policies, DNS and Helm''s tests are not covered'
  - 'not asked for: resync, upgrade, takeover, uninstall, the helm leg, the oci leg,
    the argocd leg'
  operationTimings:
  - name: read inputs
    seconds: 0.004
    start: 0
  - name: play legs
    seconds: 0.969
    start: 0.004
  - leg: apply
    name: start cluster
    seconds: 0.911
    start: 0.005
  - leg: apply
    name: install
    seconds: 0.029
    start: 0.916
  - name: diagnose
    seconds: 0.001
    start: 0.974
  - name: find sources
    seconds: 0
    start: 0.974
  result: pass
  seconds: 0.975
  semanticComparison: {}
  versions:
    argocd: v3.6.7
    helm: v4.3.2
    kubernetes: v1.37.2
    rehearse: devel
