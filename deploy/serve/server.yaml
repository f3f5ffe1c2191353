apiVersion: apps/v1
kind: Deployment
metadata:
  name: rehearse-serve
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: rehearse-serve}
  template:
    metadata:
      labels: {app.kubernetes.io/name: rehearse-serve}
    spec:
      automountServiceAccountToken: false
      containers:
        - name: serve
          image: rehearse-serve
          args: [serve, "--listen=:8081", "--http=:8084", "--redis=argocd-redis:6379", --cache-dir=/tmp/cache]
          env:
            - {name: HELM_CACHE_HOME, value: /tmp/helm}
            - {name: HELM_CONFIG_HOME, value: /tmp/helm}
            - {name: HELM_DATA_HOME, value: /tmp/helm}
            - name: REDIS_PASSWORD
              valueFrom:
                secretKeyRef: {name: argocd-redis, key: auth, optional: true}
            - name: REHEARSE_GITHUB_SECRET
              valueFrom:
                secretKeyRef: {name: argocd-secret, key: webhook.github.secret, optional: true}
            - name: REHEARSE_GITLAB_SECRET
              valueFrom:
                secretKeyRef: {name: argocd-secret, key: webhook.gitlab.secret, optional: true}
          ports:
            - {name: grpc, containerPort: 8081}
            - {name: http, containerPort: 8084}
          readinessProbe:
            httpGet: {path: /healthz, port: http}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
          resources:
            requests: {cpu: 250m, memory: 512Mi}
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            - {name: known-hosts, mountPath: /app/config/ssh}
            - {name: certificates, mountPath: /app/config/tls}
            - {name: keys, mountPath: /app/config/gpg/source}
            - {name: plugins, mountPath: /home/argocd/cmp-server/plugins}
      volumes:
        - {name: tmp, emptyDir: {}}
        - {name: plugins, emptyDir: {}} # for the sockets of plugins' sidecars, which you add as to the stock repo-server
        - {name: known-hosts, configMap: {name: argocd-ssh-known-hosts-cm, optional: true}}
        - {name: certificates, configMap: {name: argocd-tls-certs-cm, optional: true}}
        - {name: keys, configMap: {name: argocd-gpg-keys-cm, optional: true}}
---
apiVersion: v1
kind: Service
metadata:
  name: rehearse-serve
spec:
  selector: {app.kubernetes.io/name: rehearse-serve}
  ports:
    - {name: grpc, port: 8081}
    - {name: http, port: 8084}
