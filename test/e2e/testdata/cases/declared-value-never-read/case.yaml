title: A value that values.yaml offers is read by no template
source: https://github.com/radius-project/radius/issues/13049
phase: install
args: [--set, panel.resources.requests.memory=512Mi]
cause: No template reads panel.resources, so the request that the user sets never reaches Deployment gauge-panel
mentions: [panel.resources]
rules: [unused-value]
at: " (panel.resources)"
