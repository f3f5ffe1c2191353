name: rehearse
description: Rehearse Helm charts or Argo CD Applications on a throwaway control plane, and fail if a delivery is blocked.
inputs:
  command:
    description: check, chart, suite or walk
    default: suite
  args:
    description: Its arguments, quoted as in a shell, such as `charts/ --changed-since origin/main`
    default: ""
  fail-on:
    description: The mildest result that fails the step, blocked or watch. An error always does.
    default: blocked
  out:
    description: The folder for receipts
    default: rehearse-results
  comment:
    description: "Whether check keeps a comment on the pull request up to date, true or false. It needs `pull-requests: write`."
    default: "true"
  token:
    description: The token for that comment
    default: ${{ github.token }}
  version:
    description: The release to download, such as v1.0.0. Without one it takes a rehearse on PATH, or else builds this action's own source.
    default: ""
outputs:
  result:
    description: pass, watch, blocked or error
    value: ${{ steps.run.outputs.result }}
runs:
  using: composite
  steps:
    - shell: bash
      env:
        VERSION: ${{ inputs.version }}
        RELEASES: ${{ github.server_url }}/rehearse/rehearse/releases/download
      run: '"$GITHUB_ACTION_PATH/deploy/action/install.sh"'
    - id: run
      shell: bash
      env:
        COMMAND: ${{ inputs.command }}
        ARGS: ${{ inputs.args }}
        FAIL_ON: ${{ inputs.fail-on }}
        OUT: ${{ inputs.out }}
        COMMENT: ${{ inputs.comment }}
        COMMENT_TOKEN: ${{ inputs.token }}
      run: '"$GITHUB_ACTION_PATH/deploy/action/run.sh"'
