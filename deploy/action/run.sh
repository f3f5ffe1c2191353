#!/usr/bin/env bash
# Runs rehearse for the GitHub Action, and writes the job's summary.
set -uo pipefail
case $FAIL_ON in
blocked | watch) ;;
*) echo "::error::fail-on takes blocked or watch." && exit 2 ;;
esac

args=("$COMMAND")
if [ "$COMMAND" = check ]; then
	# The exit code must tell watch from pass, for the output. FAIL_ON is applied below.
	args+=(--fail-on watch)
	case ${COMMENT:-true} in
	true)
		args+=(--comment)
		export GITHUB_TOKEN=${COMMENT_TOKEN:-${GITHUB_TOKEN:-}}
		;;
	false) ;;
	*) echo "::error::comment takes true or false." && exit 2 ;;
	esac
fi
unset COMMENT_TOKEN

# xargs undoes the quotes without running anything.
words=$(mktemp)
printf '%s' "$ARGS" | xargs sh -c 'for word; do printf "%s\0" "$word"; done' sh >"$words" || exit 2
while IFS= read -r -d '' word; do args+=("$word"); done <"$words"
rm "$words"

# A chart's text must not be taken for a workflow command.
token=rehearse-$RANDOM$RANDOM$RANDOM
echo "::stop-commands::$token"
rehearse "${args[@]}" --out "$OUT"
code=$?
echo "::$token::"

case $code in
0) result=pass ;;
1) result=blocked ;;
3) result=watch ;;
*) result=error ;;
esac
echo "result=$result" >>"$GITHUB_OUTPUT"
if [ $result != error ] && [ "$COMMAND" = check ]; then
	cat "$OUT/comment.md" >>"$GITHUB_STEP_SUMMARY"
elif [ $result != error ] || [ "$COMMAND" = suite ]; then
	# One shard alone has no report, and after an error only a suite has receipts.
	rehearse report "$OUT" --as markdown >>"$GITHUB_STEP_SUMMARY" 2>/dev/null
fi
if [ $result = watch ] && [ "$FAIL_ON" = blocked ]; then
	exit 0
fi
exit $code
