title: A Deployment of size zero needs a Secret that nothing provides
source: none (a suspected false pass)
phase: install
args: []
cause: Deployment dormouse-worker has no pods yet, and its first will not start without Secret dormouse-token
mentions: [dormouse-worker, dormouse-token]
rules: [missing-secret]
at: "templates/deployment.yaml:22"
