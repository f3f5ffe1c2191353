# The fault that this guards against.
title: Two clusters, each with its own Argo CD and an Application of the same name, stop affected
command: [affected, --base, HEAD~1, --offline]
exit: 0
mentions: [dns/east/config.yaml changed]
