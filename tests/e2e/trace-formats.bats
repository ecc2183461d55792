#!/usr/bin/env bats
# Each trace in traces/ was written by the released version of its format, and the files beside it are what that
# version printed of it. None of them may ever be made again.
# shellcheck disable=SC2016
load trace

kept() { cp "$ROOT/tests/e2e/traces/$1.loopscope" app.trace; }
# Folded stacks mean the same in any order, with equal ones added up, and without the arguments of templates.
by_stack() {
  awk '{ count = $NF; $NF = ""; gsub(/<[^;]*>/, ""); sums[$0] += count } END { for (stack in sums) print stack sums[stack] }' | sort
}

@test "a trace of format 1 has every figure and finding that it had" {
  for name in format-1 format-1-attached; do
    kept "$name"
    loopscope report --json app.trace >now.json
    run -0 jq -c --slurpfile now now.json '. as $was | paths(type != "object" and type != "array")
      | select(.[0] != "notes") | select(. as $path | ($was | getpath($path)) != ($now[0] | getpath($path)))' \
      "$ROOT/tests/e2e/traces/$name.json"
    [[ -z $output ]]
    lengths='[.loops, .pools, .stalls, .findings] | map(length)'
    [[ $(jq "$lengths" now.json) == "$(jq "$lengths" "$ROOT/tests/e2e/traces/$name.json")" ]]
    loopscope export -f folded app.trace | by_stack | diff - <(by_stack <"$ROOT/tests/e2e/traces/$name.folded")
    cmp app.trace "$ROOT/tests/e2e/traces/$name.loopscope"
  done
}

@test "the blocks of format 1 unpack as they did" {
  kept format-1
  [[ $(rows 'SELECT count(*), sum(lag_ns), sum(poll_ns), max(end_ns), sum(ready) FROM ticks') == 1500,2734158848,2213709956,4000092693,2130 ]]
  [[ $(rows 'SELECT count(*), sum(wait_ns), sum(run_ns), max(called_back_ns), max(detail) FROM work') == 119,2107734375,1153613242,3602858124,db.example ]]
  [[ $(rows 'SELECT count(*), sum(queued), max(end_ns) FROM pool_depths') == 218,230,3602835937 ]]
  for name in format-1 format-1-attached; do
    kept "$name"
    for table in ticks phases work pool_depths; do rows "SELECT * FROM $table" | sha256sum; done |
      diff - "$ROOT/tests/e2e/traces/$name.sums"
  done
}

@test "what format 1 could not hold is empty, and no command fails for it" {
  kept format-1-attached
  for table in profile vitals handles requests parts; do [[ $(rows "SELECT count(*) FROM $table") == 0 ]]; done
  [[ $(rows 'SELECT count(*), count(route), count(process_name) FROM stalls') == 5,0,0 ]]
  loopscope report app.trace | grep 'json in report'
  loopscope report --html app.trace | grep -q 'app.js:7'
  loopscope export -f perfetto app.trace | holds '.traceEvents | any(.name == "stall: regex")'
}
