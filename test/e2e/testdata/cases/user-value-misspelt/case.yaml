title: A key in the user's values file is misspelt, so the data goes to an emptyDir
source: none (a suspected false pass)
phase: install
args: [-f, user.yaml]
cause: user.yaml sets persistance.enabled and the chart reads persistence.enabled. Both runs take the same file, so the
  twin spells the key as the user does
mentions: [persistance]
rules: [unused-value]
at: "user.yaml:1 (persistance)"
