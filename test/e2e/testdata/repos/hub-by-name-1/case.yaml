# The fault that this guards against.
title: With the facts that rehearse itself suggests, children of a parent that calls Argo CD's cluster "hub" are dropped and
  the walk passes
command: [walk, root.yaml, --offline, --phases, install, --facts, facts.yaml]
exit: 1
mentions: [billing-key]
