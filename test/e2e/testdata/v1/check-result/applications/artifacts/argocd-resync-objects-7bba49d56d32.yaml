apiVersion: v1
items:
- apiVersion: v1
  data:
    ca.crt: |
      -----BEGIN CERTIFICATE-----
      MIIBejCCASGgAwIBAgIUD/Ix2PasRf+T4MPfpCE6CJIu7lQwCgYIKoZIzj0EAwIw
      EzERMA8GA1UEAxMIcmVoZWFyc2UwHhcNMjYxMjMwMjMxNzQ0WhcNMjcxMjMxMDAx
      NzQ0WjATMREwDwYDVQQDEwhyZWhlYXJzZTBZMBMGByqGSM49AgEGCCqGSM49AwEH
      A0IABOoh8bG1fO/TChaqGLYczvKPtyZ15+0/BBA5OogPFSwdEy1MnTJZM2QT+kHY
      2SqJ675VNvi6mA05N0Iiu14E9XqjUzBRMA4GA1UdDwEB/wQEAwIChDAPBgNVHRMB
      Af8EBTADAQH/MB0GA1UdDgQWBBQAjerQ94LE2ZqL11/9x39mU6t8GjAPBgNVHREE
      CDAGhwR/AAABMAoGCCqGSM49BAMCA0cAMEQCIGHs3ULc87Pq7wjdrqKMqLVr6hOG
      sHGVMTyoZ3bKbgPTAiBWSJXmXZHRcz3/SoIKOf3IVUo5/AKdEqCxK4glkbyRhg==
      -----END CERTIFICATE-----
  kind: ConfigMap
  metadata:
    annotations:
      kubernetes.io/description: Contains a CA bundle that can be used to verify the
        kube-apiserver when using internal endpoints such as the internal service
        IP or kubernetes.default.svc. No other usage is guaranteed across distributions
        of Kubernetes clusters.
    creationTimestamp: "2026-12-31T00:17:46Z"
    name: kube-root-ca.crt
    namespace: shop
    resourceVersion: "95"
    uid: 938c541f-d1c4-4ce2-a06e-43757d9be26c
- apiVersion: apps/v1
  kind: Deployment
  metadata:
    annotations:
      argocd.argoproj.io/tracking-id: shop:apps/Deployment:shop/shop
      deployment.kubernetes.io/revision: "2"
      kubectl.kubernetes.io/last-applied-configuration: |
        {"apiVersion":"apps/v1","kind":"Deployment","metadata":{"annotations":{"argocd.argoproj.io/tracking-id":"shop:apps/Deployment:shop/shop"},"name":"shop","namespace":"shop"},"spec":{"selector":{"matchLabels":{"app":"shop"}},"template":{"metadata":{"labels":{"app":"shop"}},"spec":{"containers":[{"envFrom":[],"image":"registry.example/shop:2","name":"main"}]}}}}
    creationTimestamp: "2026-12-31T00:17:46Z"
    generation: 2
    name: shop
    namespace: shop
    resourceVersion: "135"
    uid: 5fc7a584-a831-4f8a-8ad0-8ace03dc7c29
  spec:
    progressDeadlineSeconds: 600
    replicas: 1
    revisionHistoryLimit: 10
    selector:
      matchLabels:
        app: shop
    strategy:
      rollingUpdate:
        maxSurge: 25%
        maxUnavailable: 25%
      type: RollingUpdate
    template:
      metadata:
        labels:
          app: shop
      spec:
        containers:
        - image: registry.example/shop:2
          imagePullPolicy: IfNotPresent
          name: main
          resources: {}
          terminationMessagePath: /dev/termination-log
          terminationMessagePolicy: File
        dnsPolicy: ClusterFirst
        restartPolicy: Always
        schedulerName: default-scheduler
        securityContext: {}
        terminationGracePeriodSeconds: 30
  status:
    availableReplicas: 1
    conditions:
    - lastTransitionTime: "2026-12-31T00:17:46Z"
      lastUpdateTime: "2026-12-31T00:17:46Z"
      message: Deployment has minimum availability.
      reason: MinimumReplicasAvailable
      status: "True"
      type: Available
    - lastTransitionTime: "2026-12-31T00:17:46Z"
      lastUpdateTime: "2026-12-31T00:17:46Z"
      message: ReplicaSet "shop-db5849685" has successfully progressed.
      reason: NewReplicaSetAvailable
      status: "True"
      type: Progressing
    observedGeneration: 2
    readyReplicas: 1
    replicas: 1
    terminatingReplicas: 0
    updatedReplicas: 1
- apiVersion: v1
  kind: Namespace
  metadata:
    annotations:
      kubectl.kubernetes.io/last-applied-configuration: |
        {"apiVersion":"v1","kind":"Namespace","metadata":{"annotations":{},"name":"shop"},"spec":{},"status":{}}
    creationTimestamp: "2026-12-31T00:17:46Z"
    labels:
      kubernetes.io/metadata.name: shop
    name: shop
    resourceVersion: "94"
    uid: cea0fc68-b5ff-4444-9454-19e93aa29734
  spec:
    finalizers:
    - kubernetes
  status:
    phase: Active
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: "2026-12-31T00:17:46Z"
    generateName: shop-db5849685-
    generation: 1
    labels:
      app: shop
      pod-template-hash: db5849685
      topology.kubernetes.io/region: region-1
      topology.kubernetes.io/zone: zone-a
    name: shop-db5849685-j6lft
    namespace: shop
    ownerReferences:
    - apiVersion: apps/v1
      blockOwnerDeletion: true
      controller: true
      kind: ReplicaSet
      name: shop-db5849685
      uid: 68f607d1-33d5-40d4-82ab-1fb20783ff2f
    resourceVersion: "124"
    uid: 9bd3953b-1636-42d1-b9a1-e179797e74b8
  spec:
    containers:
    - image: registry.example/shop:2
      imagePullPolicy: IfNotPresent
      name: main
      resources: {}
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: File
      volumeMounts:
      - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
        name: kube-api-access-c2thx
        readOnly: true
    dnsPolicy: ClusterFirst
    enableServiceLinks: true
    nodeName: node-1
    preemptionPolicy: PreemptLowerPriority
    priority: 0
    restartPolicy: Always
    schedulerName: default-scheduler
    securityContext: {}
    serviceAccount: default
    serviceAccountName: default
    terminationGracePeriodSeconds: 30
    tolerations:
    - effect: NoExecute
      key: node.kubernetes.io/not-ready
      operator: Exists
      tolerationSeconds: 300
    - effect: NoExecute
      key: node.kubernetes.io/unreachable
      operator: Exists
      tolerationSeconds: 300
    volumes:
    - name: kube-api-access-c2thx
      projected:
        defaultMode: 420
        sources:
        - serviceAccountToken:
            expirationSeconds: 3607
            path: token
        - configMap:
            items:
            - key: ca.crt
              path: ca.crt
            name: kube-root-ca.crt
        - downwardAPI:
            items:
            - fieldRef:
                apiVersion: v1
                fieldPath: metadata.namespace
              path: namespace
  status:
    conditions:
    - lastProbeTime: null
      lastTransitionTime: "2026-12-31T00:17:46Z"
      status: "True"
      type: PodScheduled
    - lastProbeTime: null
      lastTransitionTime: "2026-12-31T00:17:46Z"
      status: "True"
      type: Initialized
    - lastProbeTime: null
      lastTransitionTime: "2026-12-30T00:17:46Z"
      status: "True"
      type: ContainersReady
    - lastProbeTime: null
      lastTransitionTime: "2026-12-30T00:17:46Z"
      status: "True"
      type: Ready
    containerStatuses:
    - image: registry.example/shop:2
      imageID: ""
      lastState: {}
      name: main
      ready: true
      restartCount: 0
      started: true
      state:
        running:
          startedAt: "2026-12-31T00:17:46Z"
    hostIP: 127.64.0.1
    hostIPs:
    - ip: 127.64.0.1
    observedGeneration: 1
    phase: Running
    podIP: 127.128.0.3
    podIPs:
    - ip: 127.128.0.3
    qosClass: BestEffort
    startTime: "2026-12-31T00:17:46Z"
- apiVersion: apps/v1
  kind: ReplicaSet
  metadata:
    annotations:
      argocd.argoproj.io/tracking-id: shop:apps/Deployment:shop/shop
      deployment.kubernetes.io/desired-replicas: "1"
      deployment.kubernetes.io/max-replicas: "2"
      deployment.kubernetes.io/revision: "1"
    creationTimestamp: "2026-12-31T00:17:46Z"
    generation: 2
    labels:
      app: shop
      pod-template-hash: 5c68fd944d
    name: shop-5c68fd944d
    namespace: shop
    ownerReferences:
    - apiVersion: apps/v1
      blockOwnerDeletion: true
      controller: true
      kind: Deployment
      name: shop
      uid: 5fc7a584-a831-4f8a-8ad0-8ace03dc7c29
    resourceVersion: "134"
    uid: 3419e056-15ca-407d-8734-7b345537ede0
  spec:
    replicas: 0
    selector:
      matchLabels:
        app: shop
        pod-template-hash: 5c68fd944d
    template:
      metadata:
        labels:
          app: shop
          pod-template-hash: 5c68fd944d
      spec:
        containers:
        - image: registry.example/shop:1
          imagePullPolicy: IfNotPresent
          name: main
          resources: {}
          terminationMessagePath: /dev/termination-log
          terminationMessagePolicy: File
        dnsPolicy: ClusterFirst
        restartPolicy: Always
        schedulerName: default-scheduler
        securityContext: {}
        terminationGracePeriodSeconds: 30
  status:
    observedGeneration: 2
    replicas: 0
    terminatingReplicas: 0
- apiVersion: apps/v1
  kind: ReplicaSet
  metadata:
    annotations:
      argocd.argoproj.io/tracking-id: shop:apps/Deployment:shop/shop
      deployment.kubernetes.io/desired-replicas: "1"
      deployment.kubernetes.io/max-replicas: "2"
      deployment.kubernetes.io/revision: "2"
    creationTimestamp: "2026-12-31T00:17:46Z"
    generation: 1
    labels:
      app: shop
      pod-template-hash: db5849685
    name: shop-db5849685
    namespace: shop
    ownerReferences:
    - apiVersion: apps/v1
      blockOwnerDeletion: true
      controller: true
      kind: Deployment
      name: shop
      uid: 5fc7a584-a831-4f8a-8ad0-8ace03dc7c29
    resourceVersion: "125"
    uid: 68f607d1-33d5-40d4-82ab-1fb20783ff2f
  spec:
    replicas: 1
    selector:
      matchLabels:
        app: shop
        pod-template-hash: db5849685
    template:
      metadata:
        labels:
          app: shop
          pod-template-hash: db5849685
      spec:
        containers:
        - image: registry.example/shop:2
          imagePullPolicy: IfNotPresent
          name: main
          resources: {}
          terminationMessagePath: /dev/termination-log
          terminationMessagePolicy: File
        dnsPolicy: ClusterFirst
        restartPolicy: Always
        schedulerName: default-scheduler
        securityContext: {}
        terminationGracePeriodSeconds: 30
  status:
    availableReplicas: 1
    fullyLabeledReplicas: 1
    observedGeneration: 1
    readyReplicas: 1
    replicas: 1
    terminatingReplicas: 0
- apiVersion: v1
  kind: ServiceAccount
  metadata:
    creationTimestamp: "2026-12-31T00:17:46Z"
    name: default
    namespace: shop
    resourceVersion: "96"
    uid: 81f6d292-e0d2-4f17-b384-3ced439cface
kind: List
