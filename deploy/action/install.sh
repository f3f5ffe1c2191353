#!/usr/bin/env bash
# Puts rehearse on the PATH of a workflow's later steps.
set -euo pipefail
dir=$RUNNER_TEMP/rehearse
mkdir -p "$dir"

if [ -n "$VERSION" ]; then
	arch=$(uname -m | sed 's/x86_64/amd64/; s/aarch64/arm64/')
	archive=rehearse_${VERSION#v}_$(uname -s | tr '[:upper:]' '[:lower:]')_$arch.tar.gz
	cd "$dir"
	curl -fsSL --retry 3 -O "$RELEASES/$VERSION/$archive" -O "$RELEASES/$VERSION/checksums.txt"
	grep " $archive\$" checksums.txt | shasum -a 256 -c -
	tar -xzf "$archive" rehearse
elif ! command -v rehearse >/dev/null; then
	GOTOOLCHAIN=go1.27.3 CGO_ENABLED=0 go build -C "$GITHUB_ACTION_PATH" -ldflags='-s -w' -o "$dir/rehearse" ./cmd/rehearse
fi
echo "$dir" >>"$GITHUB_PATH"
