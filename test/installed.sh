#!/usr/bin/env bash
# Installs the committed tree as users do, outside the checkout, and runs the main job with each binary: with an
# empty PATH, and as nobody if this is root. It takes the archive from `make release`.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
module=$(go list -C "$root" -m)
dir=$(mktemp -d)
trap 'chmod -R u+w "$dir" && rm -rf "$dir"' EXIT
mkdir "$dir/archive" "$dir/tmp"
chmod 755 "$dir" && chmod 1777 "$dir/tmp"
cp -R "$root/examples" "$dir"
cd "$dir"

(cd "$root/dist" && shasum -a 256 -c checksums.txt)
tar -xzf "$root"/dist/rehearse_*_"$(go env GOOS)_$(go env GOARCH)".tar.gz -C archive

GOBIN=$dir/checkout go install -C "$root" ./cmd/rehearse

# The module's own URL leads to a local clone.
git clone --quiet --bare "$root" rehearse.git
GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0="url.file://$dir/rehearse.git.insteadOf" GIT_CONFIG_VALUE_0="https://$module" GIT_ALLOW_PROTOCOL=file \
	GOPRIVATE=$module GOBIN=$dir/git go install "$module/cmd/rehearse@$(git -C "$root" rev-parse HEAD)"

as=()
if [ "$(id -u)" -eq 0 ]; then
	as=(setpriv --reuid=65534 --regid=65534 --clear-groups)
fi
for from in archive checkout git; do
	run() { ${as[@]+"${as[@]}"} env -i PATH= TMPDIR="$dir/tmp" "$dir/$from/rehearse" "$@"; }
	code=0
	run chart examples/shop >/dev/null 2>&1 || code=$?
	test $code -eq 1
	run chart examples/shop -f examples/shop-fixed.yaml >/dev/null 2>&1
	test -z "$(ls -A tmp)"
	echo "$from: $(run version | sed -n 1p) finds the example's fault, and passes its fix"
done
