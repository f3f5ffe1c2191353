# The fault that this guards against.
title: Without --argocd-cm a helmCharts kustomization never renders, so breaking its values exits 0
command: [affected, --base, HEAD~1, --offline]
exit: 1
mentions: [size is needed]
