# The fault that this guards against.
title: A promotion to a tag that does not exist is rehearsed from the working tree and passes
command: [walk, --changed-since, HEAD~1, --offline]
exit: 3
mentions: [v1.5.0]
