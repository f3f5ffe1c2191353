# The fault that this guards against.
title: A change to a plugin Application passes walk --changed-since, as the base was not rehearsed either
command: [walk, --changed-since, HEAD~1, --offline]
exit: 3
mentions: [vaulted, not-rehearsed]
