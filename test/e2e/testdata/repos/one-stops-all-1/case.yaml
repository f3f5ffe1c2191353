# The fault that this guards against.
title: One pullRequest generator stops affected for the whole repository
command: [affected, --base, HEAD~1, --offline, --strict]
exit: 3
mentions: [clock/config.yaml changed, previews]
