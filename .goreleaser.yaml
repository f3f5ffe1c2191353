version: 2
project_name: rehearse
builds:
  - main: ./cmd/rehearse
    env: [CGO_ENABLED=0]
    # The version comes from git through Go itself, so no linker flag carries it.
    flags: [-buildvcs=true]
    ldflags: [-s -w]
    goos: [linux, darwin]
    goarch: [amd64, arm64]
    mod_timestamp: "{{ .CommitTimestamp }}"
archives:
  - name_template: "rehearse_{{ .Version }}_{{ .Os }}_{{ .Arch }}"
    formats: [tar.gz]
    files: [LICENSE, README.md]
checksum:
  name_template: checksums.txt
changelog:
  disable: true
