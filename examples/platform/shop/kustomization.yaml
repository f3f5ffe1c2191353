resources: [secrets.yaml, deployment.yaml]
