title: A Role is bound to a ServiceAccount that the pod does not run as
source: none (a suspected false pass)
phase: install
args: []
cause: Deployment herald leaves out serviceAccountName and runs as default, while the Role is bound to herald-runner
mentions: [herald-runner]
rules: [unused-account]
at: "templates/deployment.yaml:13"
