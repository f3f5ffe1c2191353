# For .github/workflows/. It runs in an image of yours that has rehearse and git.
name: charts
on: pull_request
permissions:
  contents: read
jobs:
  suite:
    runs-on: ubuntu-latest
    container:
      image: registry.example/rehearse
      # Only the runner's user may write to the workspace. On GitHub's own runners that is 1001.
      options: --user 1001
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3]
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: rehearse suite charts --changed-since "origin/$GITHUB_BASE_REF" --shard "${{ matrix.shard }}/3" --out results --fail-on blocked
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: shard-${{ matrix.shard }}
          path: results
  report:
    needs: suite
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    container:
      image: registry.example/rehearse
      options: --user 1001
    steps:
      - uses: actions/download-artifact@v4
        with:
          pattern: shard-*
          path: results
      - run: rehearse report results --as markdown >> "$GITHUB_STEP_SUMMARY"
