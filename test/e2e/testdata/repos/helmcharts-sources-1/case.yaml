# The fault that this guards against.
title: --sources does not replace a chart that a kustomization's helmCharts names
command: [affected, --base, HEAD~1, --offline, --diff, --sources, sources.yaml, --argocd-cm, cm.yaml]
exit: 0
mentions: ["\"slow\" \u2192 \"fast\""]
