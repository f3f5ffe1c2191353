# The fault that this guards against.
title: walk passes the unpatched Application, though the kustomization beside it points it at a broken overlay
command: [walk, ., --offline, --phases, install]
exit: 1
mentions: [prod-login]
