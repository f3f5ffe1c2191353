apiVersion: v1
items:
- apiVersion: v1
  data:
    ca.crt: |
      -----BEGIN CERTIFICATE-----
      MIIBezCCASGgAwIBAgIURFmjB25WGAu2YFnBPBzm9yhdma4wCgYIKoZIzj0EAwIw
      EzERMA8GA1UEAxMIcmVoZWFyc2UwHhcNMjYxMjMwMjMxNzQ3WhcNMjcxMjMxMDAx
      NzQ3WjATMREwDwYDVQQDEwhyZWhlYXJzZTBZMBMGByqGSM49AgEGCCqGSM49AwEH
      A0IABBmx5sHdg7CF5OMoHpOfYSJ+82cBvvZvwSorN6AHXnYo1PM69K8v7BnaCPLp
      ekI5qq60iyWtMzTgIIChD5s0s9CjUzBRMA4GA1UdDwEB/wQEAwIChDAPBgNVHRMB
      Af8EBTADAQH/MB0GA1UdDgQWBBTpodRZWUXdOiNZDsVSkEa1RxjtUjAPBgNVHREE
      CDAGhwR/AAABMAoGCCqGSM49BAMCA0gAMEUCIAtOTXhqpkjQnRAM+C0AP9zNAvZP
      ka/sebD2/Te+gBfkAiEAqGthUKzFEJK1m6HwBtK3waueh95DiaLyxBpJfDMruKI=
      -----END CERTIFICATE-----
  kind: ConfigMap
  metadata:
    annotations:
      kubernetes.io/description: Contains a CA bundle that can be used to verify the
        kube-apiserver when using internal endpoints such as the internal service
        IP or kubernetes.default.svc. No other usage is guaranteed across distributions
        of Kubernetes clusters.
    creationTimestamp: "2026-12-31T00:17:48Z"
    name: kube-root-ca.crt
    namespace: shop
    resourceVersion: "95"
    uid: 65039f1f-b90c-4231-92ff-99a9d06de79c
- apiVersion: apps/v1
  kind: Deployment
  metadata:
    annotations:
      argocd.argoproj.io/tracking-id: shop:apps/Deployment:shop/shop
      deployment.kubernetes.io/revision: "1"
      kubectl.kubernetes.io/last-applied-configuration: |
        {"apiVersion":"apps/v1","kind":"Deployment","metadata":{"annotations":{"argocd.argoproj.io/tracking-id":"shop:apps/Deployment:shop/shop"},"name":"shop","namespace":"shop"},"spec":{"selector":{"matchLabels":{"app":"shop"}},"template":{"metadata":{"labels":{"app":"shop"}},"spec":{"containers":[{"envFrom":[],"image":"registry.example/shop:2","name":"main"}]}}}}
    creationTimestamp: "2026-12-31T00:17:48Z"
    generation: 1
    name: shop
    namespace: shop
    resourceVersion: "111"
    uid: f59d8a04-67fe-4188-9a03-9a0ad3a695b0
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
    - lastTransitionTime: "2026-12-31T00:17:48Z"
      lastUpdateTime: "2026-12-31T00:17:48Z"
      message: Deployment has minimum availability.
      reason: MinimumReplicasAvailable
      status: "True"
      type: Available
    - lastTransitionTime: "2026-12-31T00:17:48Z"
      lastUpdateTime: "2026-12-31T00:17:48Z"
      message: ReplicaSet "shop-db5849685" has successfully progressed.
      reason: NewReplicaSetAvailable
      status: "True"
      type: Progressing
    observedGeneration: 1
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
    creationTimestamp: "2026-12-31T00:17:48Z"
    labels:
      kubernetes.io/metadata.name: shop
    name: shop
    resourceVersion: "94"
    uid: 8f22eed1-b12e-454b-a620-dae7b50ebf4f
  spec:
    finalizers:
    - kubernetes
  status:
    phase: Active
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: "2026-12-31T00:17:48Z"
    generateName: shop-db5849685-
    generation: 1
    labels:
      app: shop
      pod-template-hash: db5849685
      topology.kubernetes.io/region: region-1
      topology.kubernetes.io/zone: zone-a
    name: shop-db5849685-6tq4d
    namespace: shop
    ownerReferences:
    - apiVersion: apps/v1
      blockOwnerDeletion: true
      controller: true
      kind: ReplicaSet
      name: shop-db5849685
      uid: 8605e198-2788-499f-9cde-8704ca88822e
    resourceVersion: "109"
    uid: d9f6e146-5d80-452a-9671-5d562b56354a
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
        name: kube-api-access-5dh54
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
    - name: kube-api-access-5dh54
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
      lastTransitionTime: "2026-12-31T00:17:48Z"
      status: "True"
      type: PodScheduled
    - lastProbeTime: null
      lastTransitionTime: "2026-12-31T00:17:48Z"
      status: "True"
      type: Initialized
    - lastProbeTime: null
      lastTransitionTime: "2026-12-30T00:17:48Z"
      status: "True"
      type: ContainersReady
    - lastProbeTime: null
      lastTransitionTime: "2026-12-30T00:17:48Z"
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
          startedAt: "2026-12-31T00:17:48Z"
    hostIP: 127.64.0.1
    hostIPs:
    - ip: 127.64.0.1
    observedGeneration: 1
    phase: Running
    podIP: 127.128.0.2
    podIPs:
    - ip: 127.128.0.2
    qosClass: BestEffort
    startTime: "2026-12-31T00:17:48Z"
- apiVersion: apps/v1
  kind: ReplicaSet
  metadata:
    annotations:
      argocd.argoproj.io/tracking-id: shop:apps/Deployment:shop/shop
      deployment.kubernetes.io/desired-replicas: "1"
      deployment.kubernetes.io/max-replicas: "2"
      deployment.kubernetes.io/revision: "1"
    creationTimestamp: "2026-12-31T00:17:48Z"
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
      uid: f59d8a04-67fe-4188-9a03-9a0ad3a695b0
    resourceVersion: "110"
    uid: 8605e198-2788-499f-9cde-8704ca88822e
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
    creationTimestamp: "2026-12-31T00:17:48Z"
    name: default
    namespace: shop
    resourceVersion: "96"
    uid: e2cbe3a3-5d45-4995-aeec-b05192ff84c8
kind: List
