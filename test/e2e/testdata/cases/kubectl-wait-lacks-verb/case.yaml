title: An init container runs kubectl wait under a Role without the watch verb
source: https://github.com/artifacthub/hub/issues/2331
phase: install
args: []
cause: Deployment atlas-web waits for a Job with kubectl wait, and Role atlas-reader allows get and list on jobs but
  not watch
mentions: [atlas-web, watch]
rules: [kubectl-forbidden]
at: "templates/deployment.yaml:18"
