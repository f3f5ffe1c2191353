# For .github/workflows/. It rehearses what a pull request changes, comments, and fails if a delivery is blocked.
name: rehearse
on: pull_request
permissions:
  contents: read
  pull-requests: write
# An older run must not overwrite the comment of a newer one.
concurrency:
  group: rehearse-${{ github.ref }}
  cancel-in-progress: true
jobs:
  rehearse:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - uses: rehearse/rehearse@main
        with:
          command: check
