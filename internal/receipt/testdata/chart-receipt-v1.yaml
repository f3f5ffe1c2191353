apiVersion: rehearse/v1
kind: ChartReceipt
metadata:
  createdAt: "2026-12-25T11:07:09Z"
  name: shop
spec:
  artifacts:
  - kind: objects
    leg: helm
    path: artifacts/helm-install-objects-28397ef39d1c.yaml
    phase: install
    sha256: 28397ef39d1cc73004f2d434a9a2ba2d8a34ce4c0892f8603ed231ea6f89c815
  - kind: events
    leg: helm
    path: artifacts/helm-install-events-46ecec00d350.yaml
    phase: install
    sha256: 46ecec00d35024a34bbc214a779c3086726fb206e1045b735f91f1c2f2c7ba3b
  - kind: objects
    leg: helm
    path: artifacts/helm-resync-objects-28397ef39d1c.yaml
    phase: resync
    sha256: 28397ef39d1cc73004f2d434a9a2ba2d8a34ce4c0892f8603ed231ea6f89c815
  - kind: events
    leg: helm
    path: artifacts/helm-resync-events-46ecec00d350.yaml
    phase: resync
    sha256: 46ecec00d35024a34bbc214a779c3086726fb206e1045b735f91f1c2f2c7ba3b
  - kind: objects
    leg: apply
    path: artifacts/apply-install-objects-4442176d947a.yaml
    phase: install
    sha256: 4442176d947aa4009aad96f0f397c987384767f7a4da0b0e4ad1b830b95b3058
  - kind: events
    leg: apply
    path: artifacts/apply-install-events-b2248f332518.yaml
    phase: install
    sha256: b2248f332518b6a752a83b243aa55fc868eff6cab3f9ed7b02f24122d111f3bd
  - kind: objects
    leg: apply
    path: artifacts/apply-resync-objects-e09baa0c655a.yaml
    phase: resync
    sha256: e09baa0c655acea6a3c65d48d616dbd3294d32d42c4da1ce162ffd4c6fbd3890
  - kind: events
    leg: apply
    path: artifacts/apply-resync-events-b2248f332518.yaml
    phase: resync
    sha256: b2248f332518b6a752a83b243aa55fc868eff6cab3f9ed7b02f24122d111f3bd
  - kind: objects
    leg: oci
    path: artifacts/oci-install-objects-ef7ace4ecd4f.yaml
    phase: install
    sha256: ef7ace4ecd4ffc3676c641cc423c7104d2b9156fca98713bef907c2a5f7aef19
  - kind: events
    leg: oci
    path: artifacts/oci-install-events-2aa771cc641a.yaml
    phase: install
    sha256: 2aa771cc641a16a8a037c3ab4a0fd0a0079c84d8dadbe6c85a93a14655447276
  - kind: argocd-status
    leg: oci
    path: artifacts/oci-install-argocd-status-912195d94920.yaml
    phase: install
    sha256: 912195d949204e8d49df925bf8affd2da5273fdf473aeac225c0bf39a01c8ee0
  - kind: argocd-tree
    leg: oci
    path: artifacts/oci-install-argocd-tree-9c92bf0dd053.yaml
    phase: install
    sha256: 9c92bf0dd05388bf29212a3e8546736844a087a42e5de62be4cb5fe7610390db
  - kind: objects
    leg: oci
    path: artifacts/oci-resync-objects-6aeac864c674.yaml
    phase: resync
    sha256: 6aeac864c6749bcda29ddb59d074905a0f04d971d32b89f483e870b35da6ae17
  - kind: events
    leg: oci
    path: artifacts/oci-resync-events-2aa771cc641a.yaml
    phase: resync
    sha256: 2aa771cc641a16a8a037c3ab4a0fd0a0079c84d8dadbe6c85a93a14655447276
  - kind: argocd-status
    leg: oci
    path: artifacts/oci-resync-argocd-status-dee5c192c10b.yaml
    phase: resync
    sha256: dee5c192c10ba0ed08f6948c9f4e1c7d9db738ddc8484ec9a29e3f1c6e596c27
  - kind: argocd-tree
    leg: oci
    path: artifacts/oci-resync-argocd-tree-9c92bf0dd053.yaml
    phase: resync
    sha256: 9c92bf0dd05388bf29212a3e8546736844a087a42e5de62be4cb5fe7610390db
  - kind: objects
    leg: argocd
    path: artifacts/argocd-install-objects-49160ccf51cc.yaml
    phase: install
    sha256: 49160ccf51cc9caa14ce9f171dfcd88f01b7b901795cd191578343226d934de8
  - kind: events
    leg: argocd
    path: artifacts/argocd-install-events-6d212519b20e.yaml
    phase: install
    sha256: 6d212519b20e4c49bb838e23379fff5f4cdf0c2b04f6717b635b6bf05839d152
  - kind: argocd-status
    leg: argocd
    path: artifacts/argocd-install-argocd-status-26867df897bd.yaml
    phase: install
    sha256: 26867df897bd1d93010a2db6cdc2e2c146b5f650725513ea2dce39ebbad087eb
  - kind: argocd-tree
    leg: argocd
    path: artifacts/argocd-install-argocd-tree-e1783185ccf4.yaml
    phase: install
    sha256: e1783185ccf49c843a9b3d1b86cbd40c70e372994e329e88879a7f877800a148
  - kind: objects
    leg: argocd
    path: artifacts/argocd-resync-objects-6ee54632e8dc.yaml
    phase: resync
    sha256: 6ee54632e8dce3abada37a90f80a97100f13e674ad5353804f23b58dc5775e58
  - kind: events
    leg: argocd
    path: artifacts/argocd-resync-events-6d212519b20e.yaml
    phase: resync
    sha256: 6d212519b20e4c49bb838e23379fff5f4cdf0c2b04f6717b635b6bf05839d152
  - kind: argocd-status
    leg: argocd
    path: artifacts/argocd-resync-argocd-status-26867df897bd.yaml
    phase: resync
    sha256: 26867df897bd1d93010a2db6cdc2e2c146b5f650725513ea2dce39ebbad087eb
  - kind: argocd-tree
    leg: argocd
    path: artifacts/argocd-resync-argocd-tree-e1783185ccf4.yaml
    phase: resync
    sha256: e1783185ccf49c843a9b3d1b86cbd40c70e372994e329e88879a7f877800a148
  assumptions: []
  cluster: embedded
  findings:
  - field: data.password
    fix: Give database.password in the values, or the name of an existing Secret.
    legs:
    - apply
    - oci
    - argocd
    message: Secret default/shop-db gets a new data.password each time that the same
      input is delivered. The template calls randAlphaNum, which gives a new result
      at each render; it calls lookup, which finds something only under Helm.
    object:
      apiVersion: v1
      kind: Secret
      name: shop-db
      namespace: default
    paste:
      flags:
      - --set-string
      - database.password=CHANGE-ME
    phase: resync
    rule: credential-changes
    severity: blocked
    source:
      file: templates/secret.yaml
      line: 8
      value: database.password
  - fix: Stage the Secrets in production too.
    legs:
    - oci
    message: Secret default/shop-db is kept out of the OCI artifact, and was staged
      before the sync.
    object:
      apiVersion: v1
      kind: Secret
      name: shop-db
      namespace: default
    phase: install
    rule: secrets-staged
    severity: note
    source:
      file: templates/secret.yaml
  inputs:
    chart:
      name: shop
      ref: examples/shop
      sha256: 8f7c2308c131f90d8ddb4d985c7294815f073ace78f455b35c06e8f79be78935
      version: 1.0.0
    facts:
    - name: default
      sha256: 240862487e5b8392ae0fc0a0c84b1e67635d6ad9e8edacc2792d1ebba78e06d1
    hooks: install
    namespace: default
    phases:
    - install
    - resync
    release: shop
    serverSide: true
    syncOptions:
    - CreateNamespace=true
    valuesSHA256: ca3d163bab055381827226140568f3bef7eaac187cebd76878e0b63e9e442356
  legs:
    apply:
      manifestSHA256: dffb17a5ee2bca633cb2b982c7d11d1673dd695e02a96b4bc0075dfde7fa2267
      objectCount: 3
      phases:
      - phase: install
        result: pass
      - phase: resync
        result: blocked
      result: blocked
    argocd:
      health: Healthy
      manifestSHA256: dffb17a5ee2bca633cb2b982c7d11d1673dd695e02a96b4bc0075dfde7fa2267
      objectCount: 3
      operation: Succeeded
      phases:
      - health: Healthy
        phase: install
        result: pass
        sync: Synced
      - health: Healthy
        phase: resync
        result: blocked
        sync: Synced
      result: blocked
      sync: Synced
    helm:
      manifestSHA256: dffb17a5ee2bca633cb2b982c7d11d1673dd695e02a96b4bc0075dfde7fa2267
      objectCount: 3
      phases:
      - phase: install
        result: pass
      - phase: resync
        result: pass
      result: pass
    oci:
      health: Healthy
      manifestSHA256: dffb17a5ee2bca633cb2b982c7d11d1673dd695e02a96b4bc0075dfde7fa2267
      objectCount: 3
      ociRevision: sha256:74f05ee2ec007b2d2b1bccb89ce8db87ef404cf0f65a2f643a99ad29f50d62cf
      operation: Succeeded
      phases:
      - health: Healthy
        phase: install
        result: pass
        sync: Synced
      - health: Healthy
        phase: resync
        result: blocked
        sync: Synced
      result: blocked
      sync: Synced
  notCovered:
  - 'no container ran: image pulls, crashes, probes and memory limits are not covered'
  - the kubelet, the volume provisioner, the load balancer, the ingress controller
    and metrics were simulated
  - 'no webhook or operator ran: what they would change, refuse or create is not covered,
    beyond the assumptions'
  - 'no traffic flowed: network policies, DNS and Helm''s tests are not covered'
  - 'not asked for: upgrade, takeover, uninstall'
  operationTimings:
  - name: read inputs
    seconds: 0.011
    start: 0
  - name: play legs
    seconds: 7.169
    start: 0.011
  - leg: argocd
    name: start cluster
    seconds: 3.409
    start: 0.012
  - leg: helm
    name: start cluster
    seconds: 3.43
    start: 0.013
  - name: start Argo CD
    seconds: 2.902
    start: 0.013
  - leg: apply
    name: start cluster
    seconds: 3.299
    start: 0.016
  - leg: oci
    name: start cluster
    seconds: 3.508
    start: 0.016
  - leg: apply
    name: install
    seconds: 0.474
    start: 3.316
  - leg: argocd
    name: wait for Argo CD
    seconds: 0
    start: 3.421
  - leg: argocd
    name: install
    seconds: 2.267
    start: 3.421
  - leg: helm
    name: install
    seconds: 0.798
    start: 3.443
  - leg: oci
    name: wait for Argo CD
    seconds: 0
    start: 3.525
  - leg: oci
    name: install
    seconds: 2.336
    start: 3.525
  - leg: apply
    name: resync
    seconds: 0.083
    start: 3.79
  - leg: helm
    name: resync
    seconds: 0.349
    start: 4.24
  - leg: argocd
    name: resync
    seconds: 1.189
    start: 5.689
  - leg: oci
    name: resync
    seconds: 0.194
    start: 5.861
  - name: diagnose
    seconds: 0.023
    start: 7.179
  - name: find sources
    seconds: 0
    start: 7.202
  result: blocked
  seconds: 7.317
  semanticComparison:
    apply-vs-argocd:
      agree: true
      compared: 3
      differing: []
      extra: []
      legs:
      - apply
      - argocd
      missing: []
      normalizations:
      - name: allocated-address
        why: each cluster allocates a Service's addresses and node ports, unless the
          chart names them
      - name: argocd-tracking
        why: Argo CD marks what it owns; no workload reads the mark
      - name: generated-value
        why: a random value, a certificate or a time differs between any two installs;
          the resync phase judges it
      - name: last-applied
        why: client-side apply keeps its own copy of the object in an annotation
      - name: server-metadata
        why: the API server gives each object its own UID, versions, times and field
          owners
      - name: status
        why: controllers write it; readiness is judged apart
      phase: install
    apply-vs-oci:
      agree: true
      compared: 3
      differing: []
      extra: []
      legs:
      - apply
      - oci
      missing: []
      normalizations:
      - name: allocated-address
        why: each cluster allocates a Service's addresses and node ports, unless the
          chart names them
      - name: argocd-tracking
        why: Argo CD marks what it owns; no workload reads the mark
      - name: server-metadata
        why: the API server gives each object its own UID, versions, times and field
          owners
      - name: status
        why: controllers write it; readiness is judged apart
      phase: install
    helm-vs-apply:
      agree: true
      compared: 3
      differing: []
      extra: []
      legs:
      - helm
      - apply
      missing: []
      normalizations:
      - name: allocated-address
        why: each cluster allocates a Service's addresses and node ports, unless the
          chart names them
      - name: generated-value
        why: a random value, a certificate or a time differs between any two installs;
          the resync phase judges it
      - name: helm-ownership
        why: Helm marks what it owns, and labels a namespace that it creates; no workload
          reads the marks
      - name: server-metadata
        why: the API server gives each object its own UID, versions, times and field
          owners
      - name: status
        why: controllers write it; readiness is judged apart
      phase: install
    helm-vs-argocd:
      agree: true
      compared: 3
      differing: []
      extra: []
      legs:
      - helm
      - argocd
      missing: []
      normalizations:
      - name: allocated-address
        why: each cluster allocates a Service's addresses and node ports, unless the
          chart names them
      - name: argocd-tracking
        why: Argo CD marks what it owns; no workload reads the mark
      - name: generated-value
        why: a random value, a certificate or a time differs between any two installs;
          the resync phase judges it
      - name: helm-ownership
        why: Helm marks what it owns, and labels a namespace that it creates; no workload
          reads the marks
      - name: last-applied
        why: client-side apply keeps its own copy of the object in an annotation
      - name: server-metadata
        why: the API server gives each object its own UID, versions, times and field
          owners
      - name: status
        why: controllers write it; readiness is judged apart
      phase: install
    helm-vs-oci:
      agree: true
      compared: 3
      differing: []
      extra: []
      legs:
      - helm
      - oci
      missing: []
      normalizations:
      - name: allocated-address
        why: each cluster allocates a Service's addresses and node ports, unless the
          chart names them
      - name: argocd-tracking
        why: Argo CD marks what it owns; no workload reads the mark
      - name: generated-value
        why: a random value, a certificate or a time differs between any two installs;
          the resync phase judges it
      - name: helm-ownership
        why: Helm marks what it owns, and labels a namespace that it creates; no workload
          reads the marks
      - name: server-metadata
        why: the API server gives each object its own UID, versions, times and field
          owners
      - name: status
        why: controllers write it; readiness is judged apart
      phase: install
    oci-vs-argocd:
      agree: true
      compared: 3
      differing: []
      extra: []
      legs:
      - oci
      - argocd
      missing: []
      normalizations:
      - name: allocated-address
        why: each cluster allocates a Service's addresses and node ports, unless the
          chart names them
      - name: argocd-tracking
        why: Argo CD marks what it owns; no workload reads the mark
      - name: generated-value
        why: a random value, a certificate or a time differs between any two installs;
          the resync phase judges it
      - name: last-applied
        why: client-side apply keeps its own copy of the object in an annotation
      - name: server-metadata
        why: the API server gives each object its own UID, versions, times and field
          owners
      phase: install
  versions:
    argocd: v3.6.7
    helm: v4.3.2
    kubernetes: v1.37.2
    rehearse: devel
