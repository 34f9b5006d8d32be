#!/bin/sh
# Runs two commands at once. The first one's output is held back until the second has ended.
log=$(mktemp)
trap 'rm -f "$log"' EXIT
sh -c "$1" >"$log" 2>&1 </dev/null &
first=$!
# A command in the background does not hear Ctrl-C.
trap 'kill $first; exit 130' INT TERM
sh -c "$2"
status=$?
echo "Meanwhile: $1"
wait $first || status=1
cat "$log"
exit $status
