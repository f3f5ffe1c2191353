title: A Service has a wrong selector in a chart that also runs an operator
source: none (a variant of service-selects-other-label)
phase: install
args: []
cause: Service signal-api selects app signal-api and the pods carry app signal. An unrelated pod may create Deployments
mentions: [signal-api]
rules: [service-selects-nothing]
at: "templates/service.yaml:8"
