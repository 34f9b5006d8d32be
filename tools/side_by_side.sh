#!/bin/sh
# Runs two commands at once. The first one's output is held back until the second has ended.
log=$(mktemp)
trap 'rm -f "$log"' EXIT
# A command in the background would ignore Ctrl-C, and so would all that it starts.
env --default-signal=INT,QUIT sh -c "$1" >"$log" 2>&1 </dev/null &
first=$!
trap 'kill $first; exit 130' INT TERM
sh -c "$2"
status=$?
echo "Meanwhile: $1"
wait $first || status=1
cat "$log"
exit $status
