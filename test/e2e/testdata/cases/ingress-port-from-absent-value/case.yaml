title: An Ingress takes its port from a value that does not exist
source: https://github.com/ossrs/srs-helm/issues/2
phase: install
args: [--set, ingress.enabled=true]
cause: The template reads service.port and the values have only service.web, so Ingress relay-edge has no port and is refused
mentions: [relay-edge, service.port]
got: the refusal is quoted, and the absent value is not named
rules: [object-refused]
at: "templates/ingress.yaml:17 (service.port)"
