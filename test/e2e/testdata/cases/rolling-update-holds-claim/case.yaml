title: A rolling update starts the new pod while the old one holds a one-node claim
source: https://github.com/sagikazarmark/helm-charts/issues/147
phase: upgrade
args: [--from, old]
cause: Deployment ferry surges by one pod and keeps the old one, so a new pod on another node cannot attach the ReadWriteOnce
  claim ferry-files and the rollout never ends
mentions: [ferry-files]
rules: [rollout-holds-claim]
at: "templates/deployment.yaml:5"
