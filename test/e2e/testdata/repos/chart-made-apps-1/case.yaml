# The fault that this guards against.
title: A chart that makes Applications is skipped without a word when a plain Application lies elsewhere
command: [affected, --base, HEAD~1, --offline]
exit: 1
mentions: [ledger]
