# The tests that .ci/run leaves out, each night and on request.
name: long
on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:
permissions:
  contents: read
jobs:
  test:
    runs-on: ubuntu-latest
    # The tests need Debian's packages, and one needs root.
    container: golang:1.27.3-bookworm
    timeout-minutes: 120
    env:
      CI: "true"
    steps:
      - uses: actions/checkout@v4
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: .ci/setup
      - run: make test-long
  containers:
    runs-on: ubuntu-latest
    timeout-minutes: 240
    env:
      CI: "true"
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with:
          go-version-file: go.mod
      - run: make test-kind
