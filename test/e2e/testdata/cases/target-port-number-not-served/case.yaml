title: A Service targets a port number that its pod neither declares nor probes
source: none (a suspected false pass)
phase: install
args: []
cause: Service tollgate targets 9090, and its container declares and probes only 8080
mentions: [tollgate, '9090']
rules: [unknown-port]
at: "templates/service.yaml:13"
