#!/usr/bin/env bats
# The profile's exports, each through a real reader of its format.
# shellcheck disable=SC2016,SC2154
load trace

setup_file() { synthetic-trace --everything --ticks 20000 "$BATS_FILE_TMPDIR/app.trace"; }

# The busy time of the samples that meet a condition, in nanoseconds.
busy_ns() { rows "SELECT sum(weight_ns) FROM profile WHERE $1" | tr -d '\r'; }
in_function() { echo "stack IN (SELECT stack FROM stack_frames JOIN frames ON frames.id = frame WHERE frames.function = '$1')"; }

@test "folded stacks hold the whole profile once, in microseconds" {
  loopscope export -f folded app.trace >stacks
  is_plain_text stacks
  [[ $(awk '{ sum += $NF } END { print sum }' stacks)000 == $(busy_ns 1) ]]
  [[ $(awk '/;formatPrices / { sum += $NF } END { print sum }' stacks)000 == $(busy_ns "$(in_function formatPrices)") ]]
  grep -E '^cpu;listOrders /srv/db.js;.*;parseDate [^;]+$' stacks
  [[ -z $(sed 's/ [0-9]*$//' stacks | sort | uniq -d) ]]
  [[ $(loopscope export -f folded --loop 4121 --to 9s app.trace | awk '{ sum += $NF } END { print sum }')000 == $(busy_ns 'loop = 1 AND time_ns < 9e9') ]]
}

@test "pprof reads the profile, with its lines and requests" {
  loopscope export -f pprof app.trace >app.pprof
  gzip --test <app.pprof
  HOME=$SCRATCH run -0 --separate-stderr go tool pprof -top -lines -unit ns -tagfocus 'request=GET /prices' app.pprof
  [[ -z $stderr && $output == *"Total samples = $(busy_ns 1)ns"* && $output != *parseDate* ]]
  grep -E " $(busy_ns "$(in_function formatPrices)")ns .* formatPrices /srv/prices.js:9$" <<<"$output"
}

@test "Chromium's DevTools read the profile of the busiest loop, with its idle time" {
  loopscope export -f cpuprofile app.trace >app.cpuprofile 2>log
  grep -F 'the busiest, shop-api (pid 4121) main' log
  node "$ROOT/tests/tools/read-cpuprofile.js" app.cpuprofile >functions
  holds --argjson ns "$(busy_ns "loop = 1 AND $(in_function formatPrices)")" --argjson all "$(rows 'SELECT duration_ns FROM recording')" '
    (map(select(.functionName == "formatPrices"))[0] | .url == "file:///srv/prices.js" and .lineNumber == 6 and (.ms - $ns / 1e6 | fabs) < 1)
    and any(.functionName == "listOrders" and .caller == "GET /shops/:shop/count")
    and (map(select(.caller == "(root)").ms) | add - $all / 1e6 | fabs) < 100' functions
}

@test "the Perfetto export names processes, and has their vitals and the requests of their stalls" {
  loopscope export -f perfetto --loop 4121 app.trace | grep -v -e '"tick"' -e '"tid":4121,.*"dur"' -e '"work"' -e '"name":"main 4121' >app.json
  holds '.traceEvents | any(.name == "process_name" and .args.name == "shop-api") and all(.pid == 4121 or .pid == 0)
    and any(.ph == "C" and (.name | test("heap"))) and any(.name == "stall: crypto" and .args.request == "POST /login")' app.json
}

@test "an export that cannot be made says why" {
  refuses 2 'cpuprofile or pprof' loopscope export -f speedscope app.trace
  refuses 2 'thread 7 ran no loop' loopscope export -f folded --loop 7 app.trace
  cp "$ROOT/tests/e2e/traces/format-1.loopscope" old.trace
  refuses 1 'has no profile' loopscope export -f pprof old.trace
  loopscope export -f folded old.trace | grep -E '^[a-z-]+;.* [0-9]+$'
}
