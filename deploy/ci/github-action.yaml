# For .github/workflows/. It fails if a chart that the pull request changes is blocked.
name: charts
on: pull_request
permissions:
  contents: read
jobs:
  rehearse:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - uses: rehearse/rehearse@main
        with:
          args: charts --changed-since origin/${{ github.base_ref }}
