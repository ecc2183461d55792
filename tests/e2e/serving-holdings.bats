#!/usr/bin/env bats
# What a loop's JavaScript holds: its heap, its timers, and what it has written and not yet sent.
# shellcheck disable=SC2016
load common
load stacks
load serving

# Usage: holdings_are JQ-CONDITION [JQ-OPTION...]
holdings_are() {
  "$BUILD/tests/tools/node-holdings" "$PID" | tee holdings
  jq -e "${@:2}" "$1" holdings
}

timer_line() { line_of "$SERVING/holdings.js" "$1"; }

@test "the heap and its limit are what V8 says" {
  start "$NODE" --expose-gc --max-old-space-size=700 "$SERVING/holdings.js" heap
  cat said
  holdings_are '.heap | (.used / $v8.used_heap_size - 1 | fabs) < 0.03 and .limit == $v8.heap_size_limit and
    .old_limit == 700 * 1048576 and .old < .used and .old > 0.9 * .used' --argjson v8 "$(<said)"
}

@test "timers that keep the loop alive are listed by callback, the running one too" {
  start "$NODE" "$SERVING/holdings.js" timers
  eventually test -e holding
  holdings_are '(.timers | map([.function, .count, .period_ns / 1e6, .repeats]) | sort) ==
    [["expireKeys", 1, 7200e3, true], ["hold", 1, 5, true], ["nap", 1, 3600e3, false], ["retry", 3, -1e-6, false]]'
  holdings_are '.timers | sort_by(.function) | map(select(.function != "hold").line) == $lines' \
    --argjson lines "[$(timer_line expireKeys), $(timer_line nap), $(timer_line retry)]"
}

@test "of very many timers some are named, and all are counted" {
  start "$NODE" "$SERVING/holdings.js" manyTimers
  holdings_are '(.timers | map(.count) | add) == 100001 and
    (.timers | map(.function)) == ["retry", "expireKeys", null]'
}

@test "a socket's unsent bytes are those of its stream, under TLS too" {
  make_certificate
  for kind in net tls; do
    start "$NODE" "$SERVING/holdings.js" $kind
    holdings_are '.unsent == [$length] and $length == 65e6' --argjson length "$(<said)"
    stop
  done
}
