# The fault that this guards against.
title: affected says nothing of an ApplicationSet that generates nothing for want of --clusters
command: [affected, --base, HEAD~1, --offline, --strict]
exit: 3
mentions: [agents, --clusters]
