#!/bin/bash
# What a sample of Python costs beside one of `py-spy --native`, in the sampler's CPU time. Both sample one busy asyncio
# program 100 times a second, and a short run is taken from a long one, which leaves their start-up out.
set -euo pipefail
shopt -s inherit_errexit
/usr/bin/python3 -B tests/programs/python/churn.py >/dev/null &
program=$!
output=$(mktemp)
trap 'kill $program; rm -f "$output"' EXIT
sleep 1

# Each prints its CPU seconds and its samples, for a run of about $1 seconds.
TIMEFORMAT='%3U %3S'
ours() {
  { time "$BUILD/tests/tools/stack-samples" --cost --every 10 --count $(($1 * 100)) $program >/dev/null; } 2>&1
  echo $(($1 * 100))
}
theirs() {
  { time build/pythons/py-spy/bin/py-spy record --native --idle --rate 100 --duration "$1" --format raw \
    --output "$output" --pid $program >/dev/null 2>&1; } 2>&1
  awk '{ samples += $NF } END { print samples }' "$output"
}
per_sample_us() { { $1 1 && $1 9; } | xargs | awk '{ printf "%.0f", 1e6 * ($4 + $5 - $1 - $2) / ($6 - $3) }'; }

our_us=$(per_sample_us ours)
their_us=$(per_sample_us theirs)
printf '%s\t%s\t%s\n' \
  "a sample of Python, taken and walked" "$our_us µs" "" \
  "a sample of py-spy --native" "$their_us µs" "" \
  "ours over py-spy's" "$(awk "BEGIN { printf \"%.2f\", $our_us / $their_us }")" "0.5"
