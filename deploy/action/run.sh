#!/usr/bin/env bash
# Runs rehearse for the GitHub Action, and writes the job's summary.
set -uo pipefail
case $FAIL_ON in
blocked | watch) ;;
*) echo "::error::fail-on takes blocked or watch." && exit 2 ;;
esac

# xargs undoes the quotes without running anything.
words=$(mktemp)
printf '%s' "$ARGS" | xargs sh -c 'for word; do printf "%s\0" "$word"; done' sh >"$words" || exit 2
args=("$COMMAND")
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
# One shard alone has no report, and after an error only a suite has receipts.
if [ $result != error ] || [ "$COMMAND" = suite ]; then
	rehearse report "$OUT" --as markdown >>"$GITHUB_STEP_SUMMARY" 2>/dev/null
fi
if [ $result = watch ] && [ "$FAIL_ON" = blocked ]; then
	exit 0
fi
exit $code
