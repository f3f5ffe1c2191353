title: A pod is given a cluster address that matches no Service under this release's name
source: https://github.com/appsmithorg/appsmith/issues/25688
phase: install
args: [--release, blue]
cause: Deployment studio-app builds the cache's address with the chart's name in it, and the dependency's Service has
  none, so the name never resolves
mentions: [studio-app, studio-cache]
rules: [unknown-host]
at: "templates/deployment.yaml:17"
