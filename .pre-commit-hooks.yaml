- id: rehearse
  name: rehearse
  description: Rehearse what the commit changes. It needs rehearse on the PATH.
  language: system
  entry: rehearse check --base HEAD
  pass_filenames: false
  # pre-commit counts no deleted file, and would skip a commit that only deletes.
  always_run: true
  stages: [pre-commit]
  minimum_pre_commit_version: 3.2.0
