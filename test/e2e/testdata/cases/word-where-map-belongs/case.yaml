title: A StatefulSet gets a single word where its update strategy must be a map
source: https://github.com/mistio/mist-ce/issues/1035
phase: install
args: []
cause: The value updateStrategy is a string, and StatefulSet kiln-queue takes a map there
mentions: [kiln-queue, updateStrategy]
never: ['`quote`']
got: the cause is right, and the fix says to quote the value
rules: [wrong-type]
at: "templates/statefulset.yaml:7 (updateStrategy)"
