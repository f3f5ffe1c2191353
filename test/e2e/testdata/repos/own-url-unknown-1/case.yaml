# The fault that this guards against.
title: The form git@host/path, which Argo CD takes, is not recognised as the repository at hand, and a broken file exits 0
command: [affected, --base, HEAD~1, --offline]
exit: 1
mentions: [notes, does not render]
