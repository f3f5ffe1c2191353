title: A ServiceMonitor names a port that its Service lacks
source: none (a suspected false pass)
phase: install
args: [--facts, facts.yaml]
cause: ServiceMonitor pulse-scrape asks for the port telemetry, and the Service that it selects has only http, so nothing
  is scraped
mentions: [pulse-scrape, telemetry]
rules: [unknown-port]
at: "templates/monitor.yaml:10"
