# Small pods, right and wrong, on which the simulated kubelet is held against a real one.
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data: {level: debug, run.sh: "#!/bin/sh\n"}
binaryData: {blob: AAEC}
---
apiVersion: v1
kind: Secret
metadata: {name: login}
data: {password: aHVudGVyMg==, zero: YQBi}
---
apiVersion: v1
kind: Pod
metadata: {name: plain}
spec:
  restartPolicy: Always
  containers: [{name: main, image: "registry.example/app:1", command: [sleep, inf]}]
---
apiVersion: v1
kind: Pod
metadata: {name: completes}
spec:
  restartPolicy: Never
  containers: [{name: main, image: "registry.example/app:1", command: ['true']}]
---
apiVersion: v1
kind: Pod
metadata: {name: init-and-sidecar}
spec:
  restartPolicy: Always
  containers: [{name: main, image: "registry.example/app:1", command: [sleep, inf]}]
  initContainers:
    - {name: first, image: "registry.example/app:1", command: ['true']}
    - {name: side, image: "registry.example/app:1", command: [sleep, inf], restartPolicy: Always}
---
apiVersion: v1
kind: Pod
metadata: {name: readiness-gate}
spec:
  restartPolicy: Always
  containers: [{name: main, image: "registry.example/app:1", command: [sleep, inf]}]
  readinessGates: [{conditionType: example.com/open}]
---
apiVersion: v1
kind: Pod
metadata: {name: env-from-objects}
spec:
  restartPolicy: Never
  containers: [{name: main, image: "registry.example/app:1", command: ['true'], envFrom: [{configMapRef: {name: settings}}], env: [{name: P, valueFrom: {secretKeyRef: {name: login, key: password}}}]}]
---
apiVersion: v1
kind: Pod
metadata: {name: env-optional}
spec:
  restartPolicy: Never
  containers: [{name: main, image: "registry.example/app:1", command: ['true'], env: [{name: P, valueFrom: {secretKeyRef: {name: absent, key: a, optional: true}}}]}]
---
apiVersion: v1
kind: Pod
metadata: {name: env-secret-absent}
spec:
  restartPolicy: Never
  containers: [{name: main, image: "registry.example/app:1", command: ['true'], env: [{name: P, valueFrom: {secretKeyRef: {name: absent, key: a}}}]}]
---
apiVersion: v1
kind: Pod
metadata: {name: env-key-absent}
spec:
  restartPolicy: Never
  containers: [{name: main, image: "registry.example/app:1", command: ['true'], env: [{name: P, valueFrom: {configMapKeyRef: {name: settings, key: absent}}}]}]
---
apiVersion: v1
kind: Pod
metadata: {name: env-key-binary}
spec:
  restartPolicy: Never
  containers: [{name: main, image: "registry.example/app:1", command: ['true'], env: [{name: P, valueFrom: {configMapKeyRef: {name: settings, key: blob}}}]}]
---
apiVersion: v1
kind: Pod
metadata: {name: env-from-absent}
spec:
  restartPolicy: Never
  containers: [{name: main, image: "registry.example/app:1", command: ['true'], envFrom: [{configMapRef: {name: absent}}]}]
---
apiVersion: v1
kind: Pod
metadata: {name: env-zero-byte}
spec:
  restartPolicy: Never
  containers: [{name: main, image: "registry.example/app:1", command: ['true'], env: [{name: P, valueFrom: {secretKeyRef: {name: login, key: zero}}}]}]
---
apiVersion: v1
kind: Pod
metadata: {name: env-of-absent-container}
spec:
  restartPolicy: Never
  containers: [{name: main, image: "registry.example/app:1", command: ['true'], env: [{name: P, valueFrom: {resourceFieldRef: {containerName: other, resource: limits.cpu}}}]}]
---
apiVersion: v1
kind: Pod
metadata: {name: init-secret-absent}
spec:
  restartPolicy: Never
  containers: [{name: main, image: "registry.example/app:1", command: ['true']}]
  initContainers: [{name: first, image: "registry.example/app:1", envFrom: [{secretRef: {name: absent}}]}]
---
apiVersion: v1
kind: Pod
metadata: {name: volume-config}
spec:
  restartPolicy: Never
  containers: [{name: main, image: "registry.example/app:1", command: ['true'], volumeMounts: [{name: v, mountPath: /data}]}]
  volumes: [{name: v, configMap: {name: settings}}]
---
apiVersion: v1
kind: Pod
metadata: {name: volume-secret-absent}
spec:
  restartPolicy: Never
  containers: [{name: main, image: "registry.example/app:1", command: ['true'], volumeMounts: [{name: v, mountPath: /data}]}]
  volumes: [{name: v, secret: {secretName: absent}}]
---
apiVersion: v1
kind: Pod
metadata: {name: volume-optional}
spec:
  restartPolicy: Never
  containers: [{name: main, image: "registry.example/app:1", command: ['true'], volumeMounts: [{name: v, mountPath: /data}]}]
  volumes: [{name: v, secret: {secretName: absent, optional: true}}]
---
apiVersion: v1
kind: Pod
metadata: {name: volume-key-absent}
spec:
  restartPolicy: Never
  containers: [{name: main, image: "registry.example/app:1", command: ['true'], volumeMounts: [{name: v, mountPath: /data}]}]
  volumes: [{name: v, configMap: {name: settings, items: [{key: absent, path: a}]}}]
---
apiVersion: v1
kind: Pod
metadata: {name: volume-projected-absent}
spec:
  restartPolicy: Never
  containers: [{name: main, image: "registry.example/app:1", command: ['true'], volumeMounts: [{name: v, mountPath: /data}]}]
  volumes: [{name: v, projected: {sources: [{configMap: {name: settings}}, {secret: {name: absent}}]}}]
---
apiVersion: v1
kind: Pod
metadata: {name: volume-unused}
spec:
  restartPolicy: Never
  containers: [{name: main, image: "registry.example/app:1", command: ['true']}]
  volumes: [{name: v, secret: {secretName: absent}}]
---
apiVersion: v1
kind: Pod
metadata: {name: volume-memory}
spec:
  restartPolicy: Never
  containers: [{name: main, image: "registry.example/app:1", command: ['true'], volumeMounts: [{name: v, mountPath: /data}]}]
  volumes: [{name: v, emptyDir: {medium: Memory}}]
---
apiVersion: v1
kind: Pod
metadata: {name: volume-medium-unknown}
spec:
  restartPolicy: Never
  containers: [{name: main, image: "registry.example/app:1", command: ['true'], volumeMounts: [{name: v, mountPath: /data}]}]
  volumes: [{name: v, emptyDir: {medium: memory}}]
---
apiVersion: v1
kind: Pod
metadata: {name: volume-huge-pages}
spec:
  restartPolicy: Never
  containers: [{name: main, image: "registry.example/app:1", command: ['true'], volumeMounts: [{name: v, mountPath: /data}]}]
  volumes: [{name: v, emptyDir: {medium: HugePages}}]
---
apiVersion: v1
kind: Pod
metadata: {name: volume-git-repo}
spec:
  restartPolicy: Never
  containers: [{name: main, image: "registry.example/app:1", command: ['true'], volumeMounts: [{name: v, mountPath: /data}]}]
  volumes: [{name: v, gitRepo: {repository: /nowhere}}]
---
apiVersion: v1
kind: Pod
metadata: {name: volume-driver-absent}
spec:
  restartPolicy: Never
  containers: [{name: main, image: "registry.example/app:1", command: ['true'], volumeMounts: [{name: v, mountPath: /data}]}]
  volumes: [{name: v, csi: {driver: absent.example}}]
---
apiVersion: v1
kind: Pod
metadata: {name: volume-claim-absent}
spec:
  restartPolicy: Never
  containers: [{name: main, image: "registry.example/app:1", command: ['true'], volumeMounts: [{name: v, mountPath: /data}]}]
  volumes: [{name: v, persistentVolumeClaim: {claimName: absent}}]
---
apiVersion: v1
kind: Pod
metadata: {name: volume-downward-absent}
spec:
  restartPolicy: Never
  containers: [{name: main, image: "registry.example/app:1", command: ['true'], volumeMounts: [{name: v, mountPath: /data}]}]
  volumes: [{name: v, downwardAPI: {items: [{path: a, resourceFieldRef: {containerName: other, resource: limits.cpu}}]}}]
---
apiVersion: v1
kind: Pod
metadata: {name: volume-host-path-absent}
spec:
  restartPolicy: Never
  containers: [{name: main, image: "registry.example/app:1", command: ['true'], volumeMounts: [{name: v, mountPath: /data}]}]
  volumes: [{name: v, hostPath: {path: /absent, type: Directory}}]
---
apiVersion: v1
kind: Pod
metadata: {name: mount-at-root}
spec:
  restartPolicy: Never
  containers: [{name: main, image: "registry.example/app:1", command: ['true'], volumeMounts: [{name: v, mountPath: /}]}]
  volumes: [{name: v, emptyDir: {}}]
---
apiVersion: v1
kind: Pod
metadata: {name: mount-in-proc}
spec:
  restartPolicy: Never
  containers: [{name: main, image: "registry.example/app:1", command: ['true'], volumeMounts: [{name: v, mountPath: /proc/data}]}]
  volumes: [{name: v, emptyDir: {}}]
---
apiVersion: v1
kind: Pod
metadata: {name: mount-file}
spec:
  restartPolicy: Never
  containers: [{name: main, image: "registry.example/app:1", command: ['true'], volumeMounts: [{name: v, mountPath: /etc/level, subPath: level}]}]
  volumes: [{name: v, configMap: {name: settings}}]
---
apiVersion: v1
kind: Pod
metadata: {name: mount-file-absent}
spec:
  restartPolicy: Never
  containers: [{name: main, image: "registry.example/app:1", command: ['true'], volumeMounts: [{name: v, mountPath: /etc/level, subPath: absent}]}]
  volumes: [{name: v, configMap: {name: settings}}]
---
apiVersion: v1
kind: Pod
metadata: {name: mount-under-file}
spec:
  restartPolicy: Never
  containers: [{name: main, image: "registry.example/app:1", command: ['true'], volumeMounts: [{name: v, mountPath: /data, subPath: level}, {name: w, mountPath: /data/more}]}]
  volumes: [{name: v, configMap: {name: settings}}, {name: w, emptyDir: {}}]
---
apiVersion: v1
kind: Pod
metadata: {name: mount-file-in-config}
spec:
  restartPolicy: Never
  containers: [{name: main, image: "registry.example/app:1", command: ['true'], volumeMounts: [{name: v, mountPath: /data}, {name: w, mountPath: /data/password, subPath: password}]}]
  volumes: [{name: v, configMap: {name: settings}}, {name: w, secret: {secretName: login}}]
---
apiVersion: v1
kind: Pod
metadata: {name: mount-folder-in-config}
spec:
  restartPolicy: Never
  containers: [{name: main, image: "registry.example/app:1", command: ['true'], volumeMounts: [{name: v, mountPath: /data}, {name: w, mountPath: /data/more}]}]
  volumes: [{name: v, configMap: {name: settings}}, {name: w, emptyDir: {}}]
---
apiVersion: v1
kind: Pod
metadata: {name: mount-expression}
spec:
  restartPolicy: Never
  containers: [{name: main, image: "registry.example/app:1", command: ['true'], volumeMounts: [{name: v, mountPath: /data, subPathExpr: $(DIR)}], env: [{name: DIR, value: logs}]}]
  volumes: [{name: v, emptyDir: {}}]
---
apiVersion: v1
kind: Pod
metadata: {name: mount-expression-unset}
spec:
  restartPolicy: Never
  containers: [{name: main, image: "registry.example/app:1", command: ['true'], volumeMounts: [{name: v, mountPath: /data, subPathExpr: $(DIR)}]}]
  volumes: [{name: v, emptyDir: {}}]
---
apiVersion: v1
kind: Pod
metadata: {name: mount-expression-leaves}
spec:
  restartPolicy: Never
  containers: [{name: main, image: "registry.example/app:1", command: ['true'], volumeMounts: [{name: v, mountPath: /data, subPathExpr: $(DIR)}], env: [{name: DIR, value: ../up}]}]
  volumes: [{name: v, emptyDir: {}}]
---
apiVersion: v1
kind: Pod
metadata: {name: image-name-invalid}
spec:
  restartPolicy: Never
  containers: [{name: main, image: "Registry/App:1:2", command: ['true']}]
---
apiVersion: v1
kind: Pod
metadata: {name: image-absent}
spec:
  restartPolicy: Never
  containers: [{name: main, image: "registry.example/app:absent", command: ['true']}]
---
apiVersion: v1
kind: Pod
metadata: {name: user-root-forbidden}
spec:
  restartPolicy: Never
  containers: [{name: main, image: "registry.example/app:1", command: ['true'], securityContext: {runAsNonRoot: true, runAsUser: 0}}]
---
apiVersion: v1
kind: Pod
metadata: {name: user-number}
spec:
  restartPolicy: Never
  containers: [{name: main, image: "registry.example/app:1", command: ['true']}]
  securityContext: {runAsNonRoot: true, runAsUser: 1000}
---
apiVersion: v1
kind: Pod
metadata: {name: user-of-image}
spec:
  restartPolicy: Never
  containers: [{name: main, image: "registry.example/app:nonroot", command: ['true'], securityContext: {runAsNonRoot: true}}]
---
apiVersion: v1
kind: Pod
metadata: {name: user-of-image-root}
spec:
  restartPolicy: Never
  containers: [{name: main, image: "registry.example/app:1", command: ['true'], securityContext: {runAsNonRoot: true}}]
---
apiVersion: v1
kind: Pod
metadata: {name: user-of-image-named}
spec:
  restartPolicy: Never
  containers: [{name: main, image: "registry.example/app:named", command: ['true'], securityContext: {runAsNonRoot: true}}]
---
apiVersion: v1
kind: Pod
metadata: {name: memory-in-bytes}
spec:
  restartPolicy: Never
  containers: [{name: main, image: "registry.example/app:1", command: ['true'], resources: {limits: {memory: 512}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: working-dir-relative}
spec:
  restartPolicy: Never
  containers: [{name: main, image: "registry.example/app:1", command: ['true'], workingDir: tmp}]
---
apiVersion: v1
kind: Pod
metadata: {name: command-whole-line}
spec:
  restartPolicy: Never
  containers: [{name: main, image: "registry.example/app:1", command: [sleep 1]}]
---
apiVersion: v1
kind: Pod
metadata: {name: command-absent}
spec:
  restartPolicy: Never
  containers: [{name: main, image: "registry.example/app:1", command: [absent]}]
---
apiVersion: v1
kind: Pod
metadata: {name: command-fails}
spec:
  restartPolicy: Never
  containers: [{name: main, image: "registry.example/app:1", command: ['false']}]
---
apiVersion: v1
kind: Pod
metadata: {name: command-script}
spec:
  restartPolicy: Never
  containers: [{name: main, image: "registry.example/app:1", volumeMounts: [{name: v, mountPath: /data}], command: [/data/run.sh]}]
  volumes: [{name: v, configMap: {name: settings, defaultMode: 0755}}]
---
apiVersion: v1
kind: Pod
metadata: {name: command-script-mode}
spec:
  restartPolicy: Never
  containers: [{name: main, image: "registry.example/app:1", volumeMounts: [{name: v, mountPath: /data}], command: [/data/run.sh]}]
  volumes: [{name: v, configMap: {name: settings}}]
---
apiVersion: v1
kind: Pod
metadata: {name: command-script-absent}
spec:
  restartPolicy: Never
  containers: [{name: main, image: "registry.example/app:1", volumeMounts: [{name: v, mountPath: /data}], command: [/data/absent.sh]}]
  volumes: [{name: v, configMap: {name: settings}}]
---
apiVersion: v1
kind: Pod
metadata: {name: sysctl-safe}
spec:
  restartPolicy: Never
  containers: [{name: main, image: "registry.example/app:1", command: ['true']}]
  securityContext: {sysctls: [{name: net.ipv4.tcp_syncookies, value: "1"}]}
---
apiVersion: v1
kind: Pod
metadata: {name: sysctl-unsafe}
spec:
  restartPolicy: Never
  containers: [{name: main, image: "registry.example/app:1", command: ['true']}]
  securityContext: {sysctls: [{name: net.core.somaxconn, value: "1024"}]}
---
apiVersion: v1
kind: Pod
metadata: {name: host-name-too-long}
spec:
  restartPolicy: Never
  containers: [{name: main, image: "registry.example/app:1", command: ['true']}]
  setHostnameAsFQDN: true
  subdomain: a-subdomain-whose-name-is-far-too-long
---
apiVersion: v1
kind: Pod
metadata: {name: system-windows}
spec:
  restartPolicy: Never
  containers: [{name: main, image: "registry.example/app:1", command: ['true']}]
  os: {name: windows}
---
apiVersion: v1
kind: Pod
metadata: {name: node-label-absent}
spec:
  restartPolicy: Never
  containers: [{name: main, image: "registry.example/app:1", command: ['true']}]
  nodeSelector: {disk: none}
---
apiVersion: v1
kind: Pod
metadata: {name: node-too-small}
spec:
  restartPolicy: Never
  containers: [{name: main, image: "registry.example/app:1", command: ['true'], resources: {requests: {cpu: 1000}}}]
