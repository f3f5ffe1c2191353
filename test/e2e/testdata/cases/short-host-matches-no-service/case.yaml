title: A ConfigMap holds a fixed short host name that the bundled cache's Service does not have
source: https://github.com/adnoctem/charts/issues/14
phase: install
args: []
cause: ConfigMap folio-env names the host papers-cache, and the Service is named after the release
mentions: [papers-cache]
rules: [unknown-host]
at: "templates/config.yaml:6"
