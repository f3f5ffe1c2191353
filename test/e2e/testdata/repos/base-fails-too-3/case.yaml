# The fault that this guards against.
title: A kustomization with a SOPS generator never renders, so a broken image name in it passes walk --changed-since
command: [walk, --changed-since, HEAD~1, --offline]
mentions: [mail]
