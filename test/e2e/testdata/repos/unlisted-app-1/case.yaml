# The fault that this guards against.
title: An Application dropped from its parent's kustomization is pruned by Argo CD, but is reported as unchanged
command: [affected, --base, HEAD~1, --offline]
exit: 0
mentions: [archive  it is removed]
