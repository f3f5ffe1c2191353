# The fault that this guards against.
title: A bump to a tag that the other repository lacks exits 0
command: [affected, --base, HEAD~1, --offline]
exit: 1
mentions: [v2.0.1]
