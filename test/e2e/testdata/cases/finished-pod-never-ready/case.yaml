title: A one-off set-up Pod that is no hook finishes, and Helm 3 waits for it to be ready for ever
source: https://github.com/CloudPirates-io/helm-charts/issues/1466
phase: install
args: [--server-side=false]
cause: Pod granary-setup is an ordinary object that completes, and Helm 3's wait (--wait=legacy in Helm 4) accepts only
  a Ready pod
mentions: [granary-setup]
rules: [unhealthy]
at: "templates/setup.yaml:6"
