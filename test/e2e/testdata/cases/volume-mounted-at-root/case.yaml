title: A ConfigMap is mounted over the container's root folder
source: https://github.com/shift/domain_exporter/issues/63
phase: install
args: []
cause: Deployment lookout mounts a volume with the mountPath /, which the API server accepts and the container runtime
  refuses
mentions: [lookout, mountPath]
rules: [container-fault]
at: "templates/deployment.yaml:23"
