# The Applications point to a repository that does not exist. This folder takes its place.
apiVersion: rehearse/v1
kind: Sources
sources:
  - {repoURL: https://git.example/platform.git, use: .}
