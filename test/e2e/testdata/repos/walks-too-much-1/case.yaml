# The fault that this guards against.
title: A change to one child's settings walks every sibling, as they all read a ConfigMap of the parent that did not change
command: [walk, --changed-since, HEAD~1, --offline]
exit: 0
mentions: [2 of 4 Applications were not walked]
