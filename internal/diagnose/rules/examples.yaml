# A small wrong and a small right example of each rule, for `rehearse explain`.

missing-claim:
  wrong: |
    # The chart's claim is called shop-data.
    persistentVolumeClaim: {claimName: data}
  right: |
    persistentVolumeClaim: {claimName: shop-data}

missing-config-map:
  wrong: |
    # The chart's ConfigMap is called shop-settings.
    envFrom:
      - configMapRef: {name: settings}
  right: |
    envFrom:
      - configMapRef: {name: shop-settings}

missing-key:
  wrong: |
    # The Secret has the key password.
    secretKeyRef: {name: login, key: pasword}
  right: |
    secretKeyRef: {name: login, key: password}

missing-kind:
  wrong: |
    apiVersion: policy/v1beta1
    kind: PodDisruptionBudget
  right: |
    apiVersion: policy/v1
    kind: PodDisruptionBudget

missing-namespace:
  wrong: |
    # Nothing creates the namespace monitoring.
    metadata:
      name: dashboard
      namespace: monitoring
  right: |
    metadata:
      name: dashboard
      namespace: {{ .Release.Namespace }}

missing-reference:
  wrong: |
    # In an Ingress. The chart's Service is called shop-web.
    backend:
      service: {name: web, port: {number: 80}}
  right: |
    backend:
      service: {name: shop-web, port: {number: 80}}

missing-secret:
  wrong: |
    # The chart's Secret is called shop-login.
    secretKeyRef: {name: login, key: password}
  right: |
    secretKeyRef: {name: shop-login, key: password}

missing-service-account:
  wrong: |
    # In the values. The pods run as web, and the cluster has no such account.
    serviceAccount: {name: web, create: false}
  right: |
    serviceAccount: {name: web, create: true}

missing-storage-class:
  wrong: |
    # The cluster's only class is standard.
    storageClassName: fast
  right: |
    storageClassName: standard

container-fault:
  wrong: |
    # Without a unit, this is 512 bytes.
    resources:
      limits: {memory: 512}
  right: |
    resources:
      limits: {memory: 512Mi}

guards-nothing:
  wrong: |
    # The pods have the label app: web.
    kind: PodDisruptionBudget
    spec:
      selector: {matchLabels: {app: shop}}
  right: |
    kind: PodDisruptionBudget
    spec:
      selector: {matchLabels: {app: web}}

missing-image:
  wrong: |
    # The registry has the tag 1.4.0.
    image: registry.example/web:v1.4.0
  right: |
    image: registry.example/web:1.4.0

no-ingress-address:
  wrong: |
    # The cluster's only ingress class is standard.
    ingressClassName: edge
  right: |
    ingressClassName: standard

no-load-balancer:
  wrong: |
    # The cluster has no load balancer, as with --facts kind.
    kind: Service
    spec: {type: LoadBalancer}
  right: |
    kind: Service
    spec: {type: ClusterIP}

no-matching-node:
  wrong: |
    # The nodes have the label pool: general.
    nodeSelector: {pool: web}
  right: |
    nodeSelector: {pool: general}

no-metrics:
  wrong: |
    # An autoscaler measures these pods' CPU utilization.
    resources:
      requests: {memory: 128Mi}
  right: |
    resources:
      requests: {memory: 128Mi, cpu: 100m}

no-operator:
  wrong: |
    # The chart brings a Certificate and its CRD, but no operator.
    kind: Facts
  right: |
    kind: Facts
    charts:
      - {chart: cert-manager.tgz, namespace: cert-manager}

pod-refused:
  wrong: |
    # In a Deployment's pod. Only the API server may set this number.
    priority: 1000
  right: |
    # The cluster has the PriorityClass high.
    priorityClassName: high

pod-security:
  wrong: |
    # The namespace enforces the level baseline.
    volumes:
      - {name: logs, hostPath: {path: /var/log}}
  right: |
    volumes:
      - {name: logs, emptyDir: {}}

quota-exceeded:
  wrong: |
    # The namespace's ResourceQuota has requests.cpu: 2.
    resources:
      requests: {cpu: 4}
  right: |
    resources:
      requests: {cpu: 1}

service-selects-nothing:
  wrong: |
    # The pods have the label app: web.
    kind: Service
    spec:
      selector: {app: shop}
  right: |
    kind: Service
    spec:
      selector: {app: web}

shared-claim:
  wrong: |
    # Its pods all mount one ReadWriteOnce claim.
    kind: Deployment
    spec: {replicas: 3}
  right: |
    kind: Deployment
    spec: {replicas: 1}

too-few-nodes:
  wrong: |
    kind: Facts
    minimumNodes: 5
    nodes: [{count: 3}]
  right: |
    kind: Facts
    minimumNodes: 5
    nodes: [{count: 5}]

unbound-claim:
  wrong: |
    # An empty class turns provisioning off, and no volume is there.
    kind: PersistentVolumeClaim
    spec: {storageClassName: ""}
  right: |
    kind: PersistentVolumeClaim
    spec: {storageClassName: standard}

unchecked-image:
  wrong: |
    # The images are on registry.example, which asks for a login.
    $ rehearse chart ./shop --check-images
  right: |
    $ docker login registry.example
    $ rehearse chart ./shop --check-images

unhealthy:
  wrong: |
    kind: Pod
    metadata:
      annotations: {helm.sh/hook: pre-install}
    spec: {restartPolicy: Always}
  right: |
    kind: Pod
    metadata:
      annotations: {helm.sh/hook: pre-install}
    spec: {restartPolicy: Never}

unschedulable-pod:
  wrong: |
    # This asks for 500 cores.
    resources:
      requests: {cpu: 500}
  right: |
    resources:
      requests: {cpu: 500m}

annotation-too-large:
  wrong: |
    # It holds 300 KiB.
    kind: ConfigMap
    metadata:
      name: dashboards
  right: |
    kind: ConfigMap
    metadata:
      name: dashboards
      annotations: {argocd.argoproj.io/sync-options: ServerSideApply=true}

carriage-return:
  wrong: |
    # queues.txt has Windows line endings.
    {{- range .Files.Get "queues.txt" | trim | splitList "\n" }}
    - {{ . | quote }}
    {{- end }}
  right: |
    {{- range .Files.Get "queues.txt" | trim | splitList "\n" }}
    - {{ . | trim | quote }}
    {{- end }}

duplicate-list-key:
  wrong: |
    env:
      - {name: LOG_LEVEL, value: info}
      - {name: LOG_LEVEL, value: debug}
  right: |
    env:
      - {name: LOG_LEVEL, value: debug}

duplicate-object:
  wrong: |
    # For the queues orders and offers, both names become shop-queue-o.
    name: {{ printf "shop-queue-%s" $queue | trunc 12 }}
  right: |
    name: {{ printf "shop-queue-%s" $queue | trunc 63 }}

duplicate-yaml-key:
  wrong: |
    labels:
      tier: backend
      tier: frontend
  right: |
    labels:
      tier: frontend

number-in-exponent-form:
  wrong: |
    # The values say maxBytes: 8388608. This prints 8.388608e+06.
    value: {{ .Values.maxBytes | quote }}
  right: |
    value: {{ .Values.maxBytes | int64 | quote }}

object-refused:
  wrong: |
    # A port is at most 65535.
    kind: Service
    spec:
      ports: [{port: 80800}]
  right: |
    kind: Service
    spec:
      ports: [{port: 8080}]

release-record-too-large:
  wrong: |
    # This is .helmignore. The chart also holds 3 MiB of screenshots/.
    .git/
  right: |
    .git/
    screenshots/

spelling-changed:
  wrong: |
    # In the values. The pod gets the image web:1.1.
    image: {tag: 1.10}
  right: |
    image: {tag: "1.10"}

unknown-field:
  wrong: |
    containers:
      - name: web
        resource: {requests: {cpu: 100m}}
  right: |
    containers:
      - name: web
        resources: {requests: {cpu: 100m}}

wrong-type:
  wrong: |
    # The port is the number 8080, and a variable takes only text.
    env:
      - name: PORT
        value: {{ .Values.port }}
  right: |
    env:
      - name: PORT
        value: {{ .Values.port | quote }}

crd-order:
  wrong: |
    # The chart's files: a CRD, and a resource of its kind.
    templates/widget-crd.yaml
    templates/widget.yaml
  right: |
    crds/widget-crd.yaml
    templates/widget.yaml

hook-as-object:
  wrong: |
    # The chart has a pre-delete Job, which kubectl now runs at the install.
    $ rehearse chart ./shop --hooks all
  right: |
    $ rehearse chart ./shop --hooks install

hook-dropped:
  wrong: |
    # The chart has a post-install Job that loads the first data.
    $ rehearse chart ./shop --hooks none
  right: |
    $ rehearse chart ./shop --hooks install

hook-order:
  wrong: |
    # The Job reads a ConfigMap of the chart's that is no hook.
    kind: Job
    metadata:
      annotations: {helm.sh/hook: pre-install}
  right: |
    kind: Job
    metadata:
      annotations: {helm.sh/hook: post-install}

hook-recreated:
  wrong: |
    kind: PersistentVolumeClaim
    metadata:
      name: data
      annotations: {helm.sh/hook: pre-install}
  right: |
    kind: PersistentVolumeClaim
    metadata:
      name: data

list-order:
  wrong: |
    # A Pod of the chart runs as web.
    kind: List
    items:
      - kind: ServiceAccount
        metadata: {name: web}
  right: |
    kind: ServiceAccount
    metadata: {name: web}

needs-dropped-hook:
  wrong: |
    # The pods read the Secret login, which is a pre-install hook.
    $ rehearse chart ./shop --hooks none
  right: |
    $ rehearse chart ./shop --hooks install

secrets-staged:
  wrong: |
    # In production. The artifact lacks the Secret login.
    $ argocd app sync shop
  right: |
    $ kubectl apply -n shop -f login-secret.yaml
    $ argocd app sync shop

unknown-hook:
  wrong: |
    annotations: {helm.sh/hook: preinstall}
  right: |
    annotations: {helm.sh/hook: pre-install}

webhook-not-ready:
  wrong: |
    # The same chart brings a webhook for Widgets, and the pods behind it.
    kind: Widget
    metadata:
      name: first
  right: |
    kind: Widget
    metadata:
      name: first
      annotations: {helm.sh/hook: post-install}

changes-on-resync:
  wrong: |
    # In a pod template. The pods restart at each delivery.
    annotations:
      restart: {{ randAlphaNum 8 | quote }}
  right: |
    annotations:
      restart: {{ toYaml .Values.settings | sha256sum | quote }}

credential-changes:
  wrong: |
    kind: Secret
    data:
      password: {{ randAlphaNum 24 | b64enc }}
  right: |
    kind: Secret
    data:
      password: {{ required "Set password." .Values.password | b64enc }}

legs-differ:
  wrong: |
    # Only under Helm does lookup find anything.
    {{- if lookup "v1" "Namespace" "" "kube-system" }}
    kind: NetworkPolicy
    {{- end }}
  right: |
    {{- if .Values.networkPolicy.enabled }}
    kind: NetworkPolicy
    {{- end }}

namespace-created:
  wrong: |
    # Nothing declares the namespace tools, and one installer creates it.
    kind: Facts
    namespaces: []
  right: |
    kind: Facts
    namespaces: [tools]

render-fails:
  wrong: |
    # The Secret exists, but only under Helm does lookup find it.
    {{- if not (lookup "v1" "Secret" .Release.Namespace "login") }}
    {{- fail "Create the Secret login first." }}
    {{- end }}
  right: |
    {{- if not .Values.existingSecret }}
    {{- fail "Set existingSecret." }}
    {{- end }}

renders-nothing:
  wrong: |
    # In an Application. All the files are in subfolders of shop.
    source:
      path: shop
  right: |
    source:
      path: shop
      directory: {recurse: true}

aggregated-rules:
  wrong: |
    kind: ClusterRole
    aggregationRule:
      clusterRoleSelectors: [{matchLabels: {part-of: shop}}]
    rules: []
  right: |
    kind: ClusterRole
    aggregationRule:
      clusterRoleSelectors: [{matchLabels: {part-of: shop}}]

autoscaler-owns-replicas:
  wrong: |
    # An autoscaler scales this Deployment.
    replicas: {{ .Values.replicas }}
  right: |
    {{- if not .Values.autoscaling.enabled }}
    replicas: {{ .Values.replicas }}
    {{- end }}

field-conflict:
  wrong: |
    # At a takeover. Helm owns stringData, so even the same value conflicts.
    kind: Secret
    stringData:
      password: {{ .Values.password | quote }}
  right: |
    kind: Secret
    data:
      password: {{ .Values.password | b64enc }}

job-reruns:
  wrong: |
    kind: Job
    spec:
      backoffLimit: 2
      ttlSecondsAfterFinished: 60
  right: |
    kind: Job
    spec:
      backoffLimit: 2

never-in-sync:
  wrong: |
    # The server does not store the empty list.
    kind: LimitRange
    spec: {limits: []}
  right: |
    kind: LimitRange
    spec: {}

already-exists:
  wrong: |
    # The cluster has a ConfigMap called settings already.
    kind: ConfigMap
    metadata: {name: settings}
  right: |
    kind: ConfigMap
    metadata: {name: shop-settings}

base-fails:
  wrong: |
    # Version 1.3.0 cannot be installed with the values in new.yaml.
    $ rehearse chart ./shop -f new.yaml --from shop-1.3.0.tgz
  right: |
    $ rehearse chart ./shop -f new.yaml --from shop-1.3.0.tgz \
        --from-values old.yaml

helm-still-owns:
  wrong: |
    # In production. Argo CD takes over what Helm installed.
    $ argocd app sync shop
  right: |
    $ argocd app sync shop
    $ kubectl delete secret -n shop -l owner=helm,name=shop

immutable-field:
  wrong: |
    # In a Deployment. Each new version changes the selector.
    selector:
      matchLabels:
        app: web
        version: {{ .Chart.Version | quote }}
  right: |
    # Leave it out from the first release: taking it out is a change too.
    selector:
      matchLabels:
        app: web

kept-object-lost:
  wrong: |
    # The next version no longer renders this claim, so Argo CD prunes it.
    annotations:
      helm.sh/resource-policy: keep
  right: |
    annotations:
      helm.sh/resource-policy: keep
      argocd.argoproj.io/sync-options: Prune=false,Delete=false

left-behind:
  wrong: |
    # On a Job, which is still there after the uninstall.
    annotations:
      helm.sh/hook: pre-install
  right: |
    annotations:
      helm.sh/hook: pre-install
      helm.sh/hook-delete-policy: hook-succeeded

merged-wrongly:
  wrong: |
    # In an Application. The upgrade adds port 53/UDP beside 53/TCP.
    syncPolicy:
      syncOptions: [CreateNamespace=true]
  right: |
    syncPolicy:
      syncOptions: [CreateNamespace=true, ServerSideApply=true]

stale-crd:
  wrong: |
    # The new version adds a field to this CRD.
    crds/widget-crd.yaml
  right: |
    # Keep it here from the first release, and Helm upgrades it.
    templates/widget-crd.yaml

application-race:
  wrong: |
    # It needs a CRD of the Application operators, which is in wave 1.
    kind: Application
    metadata:
      annotations: {argocd.argoproj.io/sync-wave: "1"}
  right: |
    kind: Application
    metadata:
      annotations: {argocd.argoproj.io/sync-wave: "2"}

not-rehearsed:
  wrong: |
    # The ApplicationSet has a cluster generator, and no cluster fits it.
    $ rehearse walk apps
  right: |
    $ rehearse walk apps --clusters clusters.yaml

invalid-application:
  wrong: |
    spec:
      source: {repoURL: https://git.example/shop.git, pth: deploy}
  right: |
    spec:
      source: {repoURL: https://git.example/shop.git, path: deploy}

unknown-revision:
  wrong: |
    # The newest tag is v1.4.0.
    targetRevision: v1.5.0
  right: |
    targetRevision: v1.4.0

parent-cycle:
  wrong: |
    # The Application root syncs apps/root, and platform syncs apps/platform.
    apps/root/platform.yaml
    apps/platform/root.yaml
  right: |
    apps/root/platform.yaml
    apps/root/root.yaml

project-forbids:
  wrong: |
    # An Application of this project deploys to the namespace shop.
    kind: AppProject
    spec:
      destinations: [{server: "*", namespace: web}]
  right: |
    kind: AppProject
    spec:
      destinations: [{server: "*", namespace: shop}]

shared-object:
  wrong: |
    # Each folder is an Application. Both files are the ConfigMap settings.
    apps/shop/settings.yaml
    apps/web/settings.yaml
  right: |
    apps/shop/settings.yaml

unknown-destination:
  wrong: |
    # The file of --clusters lists only prod.
    destination: {name: production, namespace: shop}
  right: |
    destination: {name: prod, namespace: shop}

wave-order:
  wrong: |
    # It needs a CRD of the Application operators, which is in wave 2.
    kind: Application
    metadata:
      annotations: {argocd.argoproj.io/sync-wave: "1"}
  right: |
    kind: Application
    metadata:
      annotations: {argocd.argoproj.io/sync-wave: "3"}

waves-ignored:
  wrong: |
    # A parent creates its children in waves, and one needs another's CRD.
    $ rehearse walk root.yaml
  right: |
    # The file has the health check for Applications that the finding prints.
    $ rehearse walk root.yaml --argocd-cm argocd-cm.yaml

application-set-fails:
  wrong: |
    # The repository's branch is main.
    generators:
      - git:
          repoURL: https://git.example/shop.git
          revision: mian
  right: |
    generators:
      - git:
          repoURL: https://git.example/shop.git
          revision: main

crash-loop:
  wrong: |
    # The program exits with code 1, because it knows no such flag.
    args: [--prot=8080]
  right: |
    args: [--port=8080]

image-pull:
  wrong: |
    # The registry asks for a login.
    containers:
      - image: registry.example/web:1.4.0
  right: |
    imagePullSecrets: [{name: registry-login}]
    containers:
      - image: registry.example/web:1.4.0

not-clean:
  wrong: |
    # The namespace shop exists already, and a pod creates an object in it.
    $ rehearse chart ./shop --cluster existing --context staging -n shop
  right: |
    $ rehearse chart ./shop --cluster existing --context staging -n rehearsal

out-of-memory:
  wrong: |
    # The program needs about 200 MiB.
    resources:
      limits: {memory: 64Mi}
  right: |
    resources:
      limits: {memory: 256Mi}

out-of-sync:
  wrong: |
    # The source has changed, and the Application does not sync by itself.
    $ rehearse status shop --context prod
  right: |
    $ argocd app sync shop
    $ rehearse status shop --context prod

probe-fails:
  wrong: |
    ports: [{name: http, containerPort: 8080}]
    readinessProbe:
      httpGet: {path: /ready, port: web}
  right: |
    ports: [{name: http, containerPort: 8080}]
    readinessProbe:
      httpGet: {path: /ready, port: http}

restarts:
  wrong: |
    # Once the program is busy, it takes up to 5 s to answer.
    livenessProbe:
      httpGet: {path: /alive, port: http}
      timeoutSeconds: 1
  right: |
    livenessProbe:
      httpGet: {path: /alive, port: http}
      timeoutSeconds: 10

stale-status:
  wrong: |
    # Argo CD's application controller does not run.
    kind: StatefulSet
    metadata: {name: argocd-application-controller}
    spec: {replicas: 0}
  right: |
    kind: StatefulSet
    metadata: {name: argocd-application-controller}
    spec: {replicas: 1}

test-fails:
  wrong: |
    # In a test pod. The Service web listens on port 80.
    command: [wget, "http://web:8080"]
  right: |
    command: [wget, "http://web:80"]

exec-fails:
  wrong: |
    # The Deployment is called web.
    $ rehearse chart ./shop --exec 'kubectl rollout status deployment/shop'
  right: |
    $ rehearse chart ./shop --exec 'kubectl rollout status deployment/web'

gave-up:
  wrong: |
    # The build runs at the same time, and takes every core.
    $ make -j build & rehearse chart ./shop
  right: |
    $ make -j build && rehearse chart ./shop

imported:
  wrong: |
    # The other tool's receipt has a check that did not pass.
    $ rehearse report parity-receipt.yaml
  right: |
    # This names the cause, so that you can fix it.
    $ rehearse chart ./shop

no-cause:
  wrong: |
    # An object stays unready, and no rule knows why.
    $ rehearse chart ./shop
  right: |
    # The finding stays, but results/ has each leg's events to read.
    $ rehearse chart ./shop --out results

timed-out:
  wrong: |
    # The pods take five minutes to start.
    $ rehearse chart ./shop --cluster kind --timeout 1m
  right: |
    $ rehearse chart ./shop --cluster kind --timeout 10m

unused-waiver:
  wrong: |
    # In .rehearse.yaml. The chart has no Ingress any longer.
    waivers:
      - rule: no-ingress-address
        reason: the edge team serves this class
  right: |
    waivers: []

unused-value:
  wrong: |
    # In your values. The templates read .Values.persistence.
    persistance: {enabled: true}
  right: |
    persistence: {enabled: true}

value-no-longer-read:
  wrong: |
    # In your values. The old chart read replicaCount; the new reads replicas.
    replicaCount: 3
  right: |
    replicas: 3

unknown-host:
  wrong: |
    # The release's Service is called shop-cache.
    env:
      - {name: CACHE_HOST, value: demo-cache}
  right: |
    env:
      - {name: CACHE_HOST, value: shop-cache}

unknown-port:
  wrong: |
    # The pods have only the port 8080.
    kind: Service
    spec:
      ports: [{port: 80, targetPort: 8000}]
  right: |
    kind: Service
    spec:
      ports: [{port: 80, targetPort: 8080}]

monitors-nothing:
  wrong: |
    # The Service has the label app: web.
    kind: ServiceMonitor
    spec:
      selector: {matchLabels: {app: shop}}
  right: |
    kind: ServiceMonitor
    spec:
      selector: {matchLabels: {app: web}}

unused-account:
  wrong: |
    # A role is bound to the account web, but this pod runs as default.
    spec:
      containers: [{name: web}]
  right: |
    spec:
      serviceAccountName: web
      containers: [{name: web}]

kubectl-forbidden:
  wrong: |
    # The pod runs: kubectl wait --for=condition=complete job/migrate
    kind: Role
    rules:
      - {apiGroups: [batch], resources: [jobs], verbs: [get, list]}
  right: |
    kind: Role
    rules:
      - {apiGroups: [batch], resources: [jobs], verbs: [get, list, watch]}

rollout-holds-claim:
  wrong: |
    # Its pod mounts a ReadWriteOnce claim.
    kind: Deployment
    spec:
      replicas: 1
  right: |
    kind: Deployment
    spec:
      replicas: 1
      strategy:
        rollingUpdate: {maxSurge: 0, maxUnavailable: 1}

stranded-data:
  wrong: |
    # It has volumeClaimTemplates, and the old version called it shop-db.
    kind: StatefulSet
    metadata: {name: shop-database}
  right: |
    kind: StatefulSet
    metadata: {name: shop-db}

config-not-reloaded:
  wrong: |
    # The upgrade changes the ConfigMap, which is made from .Values.settings.
    template:
      spec:
        containers:
          - envFrom: [{configMapRef: {name: settings}}]
  right: |
    template:
      metadata:
        annotations:
          checksum/settings: {{ toYaml .Values.settings | sha256sum | quote }}
      spec:
        containers:
          - envFrom: [{configMapRef: {name: settings}}]

api-warning:
  wrong: |
    kind: Service
    spec: {trafficDistribution: PreferClose}
  right: |
    kind: Service
    spec: {trafficDistribution: PreferSameZone}

test-cannot-run:
  wrong: |
    # The chart's only ServiceAccount is web.
    kind: Pod
    metadata:
      annotations: {helm.sh/hook: test}
    spec: {serviceAccountName: tester}
  right: |
    kind: Pod
    metadata:
      annotations: {helm.sh/hook: test}
    spec: {serviceAccountName: web}

traffic-denied:
  wrong: |
    # The pods of web have the label app: web, and call this Service.
    ingress:
      - from: [{podSelector: {matchLabels: {app: frontend}}}]
  right: |
    ingress:
      - from: [{podSelector: {matchLabels: {app: web}}}]

volume-not-writable:
  wrong: |
    # The pod mounts a new ReadWriteOnce claim.
    securityContext: {runAsUser: 1000}
  right: |
    securityContext: {runAsUser: 1000, fsGroup: 1000}

request-forbidden:
  wrong: |
    # The program also lists Secrets.
    rules:
      - {apiGroups: [""], resources: [configmaps], verbs: [list]}
  right: |
    rules:
      - {apiGroups: [""], resources: [configmaps, secrets], verbs: [list]}

loaded-image-pulled:
  wrong: |
    # rehearse chart . --containers --load-image web:latest
    image: web:latest
  right: |
    image: web:latest
    imagePullPolicy: IfNotPresent

assumption-refuted:
  wrong: |
    # A pod reads the key tls.crt of the Secret that this Job makes. The Job calls the key cert.
    args: [create, --secret-name=web-tls]
  right: |
    args: [create, --secret-name=web-tls, --cert-name=tls.crt]

policy-denies:
  wrong: |
    # A ClusterPolicy enforces the label owner.
    metadata:
      name: web
  right: |
    metadata:
      name: web
      labels: {owner: shop-team}

policy-not-evaluated:
  wrong: |
    # The facts have an enforcing ClusterPolicy, and kyverno is not on the PATH.
    rehearse chart ./shop --facts prod.yaml
  right: |
    brew install kyverno
    rehearse chart ./shop --facts prod.yaml

schema-unchecked:
  wrong: |
    # The facts list Certificate under crds, by name alone.
    rehearse chart ./shop --facts prod.yaml
  right: |
    rehearse chart ./shop --facts prod.yaml --schemas ./CRDs-catalog

other-helm:
  wrong: |
    # The facts say: argocd: {version: v3.3.0}
    rehearse chart ./shop --facts prod.yaml
  right: |
    rehearse chart ./shop --facts prod.yaml --helm /usr/local/bin/helm3

facts-incomplete:
  wrong: |
    # This identity may not list admission policies.
    rehearse facts --context prod-viewer --out prod.yaml
  right: |
    rehearse facts --context prod-admin --out prod.yaml

security-context-constraint:
  wrong: |
    securityContext: {runAsNonRoot: true, runAsUser: 1001, fsGroup: 1001}
  right: |
    securityContext: {runAsNonRoot: true}

chart-not-upgraded:
  wrong: |
    # A template has changed, and Chart.yaml is as before.
    version: 1.0.0
  right: |
    version: 1.0.1

dependency-cycle:
  wrong: |
    # One Kustomization applies both. The dry run of the second fails, so the first is never applied.
    resources: [cert-manager-release.yaml, cluster-issuer.yaml]
  right: |
    # The issuer has a Kustomization of its own, and controllers has wait: true.
    dependsOn: [{name: controllers}]

eaten-variable:
  wrong: |
    command: [sh, -c, "for f in *; do echo ${f}; done"]
  right: |
    command: [sh, -c, "for f in *; do echo $${f}; done"]

missing-dependency:
  wrong: |
    # Its objects need a CRD of the Kustomization controllers.
    kind: Kustomization
    spec: {path: ./configs}
  right: |
    kind: Kustomization
    spec: {path: ./configs, dependsOn: [{name: controllers}]}

missing-source:
  wrong: |
    # The HelmRelease is in shop, and the HelmRepository in flux-system.
    sourceRef: {kind: HelmRepository, name: charts}
  right: |
    sourceRef: {kind: HelmRepository, name: charts, namespace: flux-system}

not-decrypted:
  wrong: |
    # ./apps holds a Secret that SOPS has encrypted.
    kind: Kustomization
    spec: {path: ./apps}
  right: |
    kind: Kustomization
    spec:
      path: ./apps
      decryption: {provider: sops, secretRef: {name: sops-age}}

pruned-by-move:
  wrong: |
    # One commit moves namespace.yaml from ./apps to ./tenants.
    spec: {path: ./apps, prune: true}
  right: |
    # An earlier commit, which a later one takes back.
    spec: {path: ./apps, prune: false}

unknown-dependency:
  wrong: |
    # The Kustomization is called infrastructure.
    dependsOn: [{name: infra}]
  right: |
    dependsOn: [{name: infrastructure}]

unset-variable:
  wrong: |
    # An object has ${cluster_name}.
    postBuild: {substitute: {cluster: prod}}
  right: |
    postBuild: {substitute: {cluster_name: prod}}
