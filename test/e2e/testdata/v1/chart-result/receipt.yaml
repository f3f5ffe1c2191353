apiVersion: rehearse/v1
kind: ChartReceipt
metadata:
  createdAt: "2026-12-25T15:30:43Z"
  name: app
  specSHA256: eafdd2f3ed98f48c0eeb3166e0a89c1cfcf4fbd49f4bb5b290ff7469aa0bc6e1
spec:
  artifacts:
  - kind: objects
    leg: apply
    path: artifacts/apply-install-objects-5a343f3b06b4.yaml
    phase: install
    sha256: 5a343f3b06b472cc9a82cdbc7e5572c4ee1256ede7d9b3756b9d9733e25e1e45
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
    - --legs=apply
    - --phases=install
    - render
    dir: ..
  findings: []
  inputs:
    chart:
      name: app
      ref: render
      sha256: 3671068d29a8abe7e0c57fae0c13537128a50317865f7908084398b5bc347f57
      version: 1.0.0
    facts:
    - name: default
      sha256: 240862487e5b8392ae0fc0a0c84b1e67635d6ad9e8edacc2792d1ebba78e06d1
    hooks: all
    namespace: shop
    package:
      base: prod
      name: app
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
    seconds: 0.007
    start: 0
  - name: play legs
    seconds: 1.662
    start: 0.007
  - leg: apply
    name: start cluster
    seconds: 1.574
    start: 0.01
  - leg: apply
    name: install
    seconds: 0.042
    start: 1.584
  - name: diagnose
    seconds: 0.002
    start: 1.669
  - name: find sources
    seconds: 0
    start: 1.671
  result: pass
  seconds: 1.673
  semanticComparison: {}
  versions:
    argocd: v3.6.7
    helm: v4.3.2
    kubernetes: v1.37.2
    rehearse: devel
