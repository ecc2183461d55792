#!/usr/bin/env bash
# How each command that reads a trace grows: a small trace, and one ten times the large. That takes 6 GB of disk.
set -euo pipefail
PATH=$BUILD:$BUILD/tests/tools:$PATH
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

synthetic-trace --ticks 50000 --loops 1 --stalls 10 --work 1000 --duration 7s small
synthetic-trace --ticks 500000000 --loops 1 --stalls 100000 --work 10000000 --duration 20h huge

cost() {
  /usr/bin/time -o cost -f '%U %S %M' loopscope "$@" >/dev/null
  awk '{ printf "%.2f s, %.0f MB", $1 + $2, $3 / 1000 }' cost
}

# TRACE in the arguments stands for each trace in turn.
grows() { printf '%s\t%s; %s\t\n' "${*//TRACE/FILE}" "$(cost "${@/TRACE/small}")" "$(cost "${@/TRACE/huge}")"; }

printf 'CPU time and memory\ton 50 thousand ticks; on 500 million, with 100,000 stalls\t\n'
grows report TRACE
grows report --json TRACE
grows report --html TRACE
grows report --against TRACE TRACE
grows report --from 2s --to 5s TRACE
grows sql TRACE 'SELECT sum(poll_ns) FROM ticks'
grows sql TRACE 'SELECT count(*) FROM ticks WHERE start_ns BETWEEN 2e9 AND 5e9'
grows export -f folded TRACE
grows export -f perfetto --from 2s --to 5s TRACE
