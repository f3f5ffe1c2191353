#!/usr/bin/env bash
# Builds our image without any registry, and runs the main job and the Action's script in it, as users other than root.
# debootstrap stands in for Debian's image, and bin/rehearse for the Dockerfile's first stage. It needs root and Docker.
set -euo pipefail
cd "$(dirname "$0")/.."

work=$(mktemp -d)
images=(rehearse-test{-base,-binary,})
trap 'rm -rf --one-file-system "$work"; docker image rm "${images[@]}" >/dev/null 2>&1' EXIT

# The build has no network, so the base has the Dockerfile's packages already, and no source of others.
packages=$(sed -n 's/.*--no-install-recommends \([^&]*\) &&.*/\1/p' Dockerfile | tr ' ' ,)
unshare --mount debootstrap --variant=minbase --include="$packages" trixie "$work/base" >"$work/log" ||
	{ tail "$work/log" >&2; exit 1; }
: >"$work/base/etc/apt/sources.list"
tar -C "$work/base" --exclude=./var/cache/apt/archives/'*.deb' -c . | docker import - rehearse-test-base
tar -C bin -c rehearse | docker import - rehearse-test-binary

sed -n '/^FROM debian:13/,$p' Dockerfile | sed 's/^FROM .*/FROM rehearse-test-base/; s/--from=build/--from=rehearse-test-binary/' |
	docker build --quiet --network=none --tag rehearse-test -

mkdir "$work/job"
cp -r examples/shop examples/shop-fixed.yaml deploy/action/run.sh "$work/job"
chown -R 1234 "$work/job"

# expect runs the image, and requires an exit code.
expect() {
	local want=$1 code=0
	shift
	docker run --rm --network=none --cap-drop=ALL --volume "$work/job:/work" "$@" || code=$?
	[ $code = "$want" ] || { echo "exit code $code, want $want: $*" >&2; exit 1; }
}

expect 1 rehearse-test chart shop
expect 0 --read-only --tmpfs /tmp rehearse-test chart shop -f shop-fixed.yaml --exec 'test "$(id -u)" = 65532'
expect 0 --user 1234 rehearse-test chart shop -f shop-fixed.yaml --out receipts
expect 0 --user 4321 rehearse-test verify receipts

action=(--user 1234 --entrypoint ./run.sh --env COMMAND=chart --env FAIL_ON=blocked --env OUT=results
	--env GITHUB_OUTPUT=output --env GITHUB_STEP_SUMMARY=summary)
expect 1 "${action[@]}" --env ARGS=shop rehearse-test
expect 0 "${action[@]}" --env ARGS="shop -f 'shop-fixed.yaml'" rehearse-test

diff "$work/job/output" <(printf 'result=%s\n' blocked pass)
diff <(grep '^###' "$work/job/summary") <(printf '### rehearse: %s\n' blocked pass)
echo "The image works."
