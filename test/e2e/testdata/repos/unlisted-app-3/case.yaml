# The fault that this guards against.
title: The walk says that every Application became Synced and Healthy above a parent that is OutOfSync and Progressing
command: [walk, --changed-since, HEAD~1, --offline]
exit: 0
mentions: [root         0     Synced  Healthy]
