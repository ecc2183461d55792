#!/usr/bin/env bats
# The traced program comes first, and what it does cannot hurt us.
# The helpers read and set variables, which shellcheck cannot follow.
# shellcheck disable=SC2030,SC2031,SC2034,SC2153
load record

BATS_TEST_TIMEOUT=900
ROUNDS=$(rounds 12 200)

# What a command prints and how it ends is the same under loopscope.
unchanged() {
  local plain=0 traced=0
  "$@" >plain.txt 2>&1 3>&- || plain=$?
  launched sh -c '"$@" >traced.txt 2>&1' sh "$@" || traced=$?
  diff plain.txt traced.txt
  ((plain == traced))
}

@test "fork, exec, posix_spawn, setuid, signals, errno, closed descriptors, nested loops and uv_cancel" {
  prepare_user
  unchanged "$BUILD/tests/programs/unchanged"
  grep '1 of 6 cancelled, and the callback is ours' traced.txt
  holds '(.loops | length == 2) and .pools[0].threads == 4'
  AS_TRACER=("$BUILD/tests/programs/refuse" perf)
  unchanged "$BUILD/tests/programs/unchanged"
}

@test "C++ exceptions pass through callbacks" {
  g++ -O2 "$PROGRAMS/runtimes/throws.cc" -luv -o throws
  unchanged ./throws
  [[ $(<traced.txt) == $'from a timer\nfrom work' ]]
  holds '.pools[0].work[0].count == 1'
}

@test "a debugger can break in uv_run and in a callback, and unwind through the probe" {
  launched gdb -q -batch -ex 'set breakpoint pending on' -ex 'break uv_run' -ex 'break compute' -ex run -ex continue -ex backtrace \
    -ex continue --args "$SCENES" compute 10 >gdb.txt
  cat gdb.txt
  for seen in 'in uv_run' 'in main' 'exited normally'; do grep -q "$seen" gdb.txt; done
  holds 'any(.loops[]; .phase_ns.timers > 1e7)'
}

@test "where writable code is forbidden, tracing goes on from epoll alone and says so" {
  # From epoll alone, all that comes before the first wait is start-up.
  background loopscope record -o trace -- "$BUILD/tests/programs/refuse" writable-code "$SCENES" compute 200
  eventually holds '.loops[0].ticks > 0'
  touch go
  wait "$PID"
  holds '.loops[0].phase_ns == null and (.stalls[0] | .phase == "timers" and .culprit.function == "burn") and any(.notes[]; test("could not be changed"))'
}

@test "static, musl and AddressSanitizer children are unaffected, as is one with tight limits" {
  touch go
  cc -D_GNU_SOURCE -static "$PROGRAMS/epoll-only.c" -o static
  musl-gcc "$PROGRAMS/epoll-only.c" -o musl
  cc -D_GNU_SOURCE -fsanitize=address "$PROGRAMS/epoll-only.c" -o sanitized
  for program in static musl sanitized; do
    unchanged env -u ASAN_OPTIONS "./$program"
    [[ ! -s traced.txt ]]
  done
  unchanged sh -c 'ulimit -f 100 && ulimit -v 30000 && ulimit -n 8 && ./musl'
}

@test "a program that scribbles on its ring can neither crash nor hang us" {
  for seed in $(seq "$(rounds 4 12)"); do
    AS_TRACER=()
    ((seed % 2)) || AS_TRACER=("$BUILD/tests/programs/refuse" perf)
    launched "$BUILD/tests/programs/scribbler" "$seed"
    holds '.complete and .duration_ns < 5e9'
  done
}

@test "past the limit on loops the rest are counted as lost, within a cap on memory and time" {
  # AddressSanitizer reserves terabytes.
  ldd "$BUILD/loopscope" | grep -q libasan || AS_TRACER=(timeout 100 prlimit --data=300000000:unlimited)
  launched prlimit --data=unlimited --nofile=17000 "$SCENES" threads 4200 2>/dev/null
  holds '.complete and .lost_events > 0 and (.loops | length | . > 4000 and . <= 4096)'
}

# Usage: sleep_randomly MOST-MILLISECONDS
sleep_randomly() { sleep "$(printf '0.%03d' $((RANDOM % $1)))"; }

# Load with a stall now and then, so that some signals come in the middle of sampling.
start_load() {
  our_programs >programs-before
  background wrk -t1 -c4 -d800s --timeout 10s "$URL/" >load.log
  LOAD=$PID
  background timeout 800 sh -c "while curl -sf $URL/stall; do sleep 0.1; done; touch failed"
}

end_load() {
  kill -INT "$LOAD"
  wait "$LOAD"
  all_answered load.log
  [[ ! -e failed ]]
  grep -E '^State:\s+[RS]' "/proc/$TARGET/status"
}

# The ids of loopscope's eBPF programs. It fails if the kernel cannot be asked.
our_programs() {
  local programs
  programs=$(bpftool prog list) || return
  awk '/ name loopscope/ { print $1 }' <<<"$programs"
}

# Of all but what another loopscope on the machine had there at first.
kernel_is_clear() {
  our_programs >programs-now || return
  [[ -z $(comm -13 <(sort programs-before) <(sort programs-now)) ]] || { echo "programs are left in the kernel"; return 1; }
}

# The program's code is as its file has it, with no breakpoint left in. It fails if there is no site to look at.
code_is_untouched() { "$BUILD/tests/tools/libuv-sites" --compare "$TARGET"; }

@test "the checks for what is left behind fail while loopscope is attached, and when they cannot look" {
  needs_root
  NODE=node start_express
  our_programs >programs-before
  code_is_untouched
  attach -p "$TARGET"
  run -1 kernel_is_clear
  [[ $output == *'left in the kernel'* ]]
  run -1 code_is_untouched
  [[ $output == *'has been changed'* ]]
  detach
  eventually kernel_is_clear
  code_is_untouched

  # shellcheck disable=SC2317
  bpftool() { return 1; }
  run -1 kernel_is_clear
  background sleep 30
  TARGET=$PID run -1 code_is_untouched
  [[ $output == *'no site'* ]]
}

@test "attaching and detaching again and again under load fails no request and leaves nothing in the kernel" {
  needs_root
  NODE=node start_express
  start_load
  for ((round = 0; round < ROUNDS; round++)); do loopscope record --force -o trace -d 30ms -p "$TARGET" 2>/dev/null; done
  holds .complete
  # So short a recording may lie within one stall, and hold no tick.
  attach -p "$TARGET"
  eventually holds '.loops[0].ticks > 0'
  detach
  holds .complete
  end_load
  eventually kernel_is_clear
  code_is_untouched
}

@test "SIGKILL and SIGSTOP at random instants, attached, harm nothing" {
  needs_root
  RANDOM=8
  mkdir temporary
  NODE=node start_express
  start_load
  for ((round = 0; round < ROUNDS; round++)); do
    TMPDIR=temporary background loopscope record --force -o trace --budget off -p "$TARGET" 2>/dev/null
    sleep_randomly 500
    ((round % 2)) || kill -STOP "$PID"
    curl -sf -m 5 "$URL/" >/dev/null
    kill -KILL "$PID"
    wait "$PID" 2>/dev/null || true
  done
  end_load
  eventually kernel_is_clear
  code_is_untouched
  rmdir temporary
}

@test "SIGKILL and SIGSTOP at random instants, launched, harm nothing" {
  RANDOM=9
  mkdir temporary
  for ((round = 0; round < ROUNDS; round++)); do
    rm -f port trace*
    AS_TRACER=()
    ((round % 4 < 2)) || AS_TRACER=("$BUILD/tests/programs/refuse" perf)
    TMPDIR=temporary background "${AS_TRACER[@]}" loopscope record -o trace -- "$NODE" "$PROGRAMS/self-served.js" 2>/dev/null >answers
    until [[ -n $(<"/proc/$PID/task/$PID/children") ]]; do :; done
    sleep_randomly 300
    kill "-$( ((round % 2)) && echo KILL || echo STOP)" "$PID" 2>/dev/null || true
    eventually grep -q . answers
    [[ $(<answers) == 'all answered' ]]
    kill -KILL -- "-$PID" 2>/dev/null || true
    wait "$PID" 2>/dev/null || true
    [[ $(sqlite3 trace 'PRAGMA integrity_check') == ok ]]
  done
  rmdir temporary
}

shared_kilobytes() { awk "/^RssShmem/ { exit !(\$2 $1) }" "/proc/$TARGET/status"; }

@test "a program whose collector was killed gives the ring's memory back" {
  touch go
  background loopscope record -o trace -- "$SCENES" flood 60000
  eventually holds '.loops[0].ticks > 1000'
  TARGET=$(loopscope report --json trace | jq '.loops[0].pid')
  kill -STOP "$PID"
  eventually shared_kilobytes '> 30000'
  kill -KILL "$PID"
  wait "$PID" || true
  holds '.complete | not'
  eventually shared_kilobytes '< 1000'
}

# Usage: loses_events SECONDS STATUS   Stops the collector, which is TRACER, for that long. It then ends on SIGINT.
loses_events() {
  eventually holds '.loops[0].ticks > 1000'
  kill -STOP "$TRACER"
  sleep "$1"
  # A sanitized collector may never catch up with the flood.
  touch calm
  kill -CONT "$TRACER"
  eventually holds '.lost_events > 0 and any(.stretches[]; .kind == "lost")'
  eventually is "SELECT count(*) > 0 FROM ticks WHERE start_ns > (SELECT max(end_ns) FROM stretches WHERE kind = 'lost')" 1
  local status=0
  detach || status=$?
  ((status == $2))
  # A flood that lasts two seconds really is spinning.
  holds 'all(.findings[]; .cause == "spinning") and (.loops[0] | .lag_ns.max < 3e8 and .idle_ns < 3e8)'
}

launch_flood() {
  touch go
  OPTIONS=(--threshold 300ms)
  background loopscope record -o trace "${OPTIONS[@]}" -- "$SCENES" flood 90000
  TRACER=$PID
}

@test "a program that gave up on us after half a minute is traced again" {
  launch_flood
  loses_events 31 130
}

@test "lost events are counted, and no stall or wait is invented across the gap" {
  launch_flood
  loses_events 1.5 130
  rm trace calm
  needs_root
  start "$SCENES" flood 60000
  touch go
  attach -p "$TARGET"
  loses_events 1.5 0
}

@test "a time namespace, around the target or around us, bends no figure" {
  needs_root
  local shifted=(unshare --time --monotonic 1000000 --fork)
  for way in launched attached; do
    $way "${shifted[@]}" "$SCENES" compute 200
    holds '.duration_ns < 1e10 and (.stalls | length == 1 and (.[0] | .duration_ns > 2e8 and .duration_ns < 25e7 and .culprit.function == "burn"))'
    AS_TRACER=("${shifted[@]}")
    $way "$SCENES" compute 200
    holds '.duration_ns < 1e10 and (.stalls | length == 1 and (.[0] | .duration_ns > 2e8 and .duration_ns < 25e7 and .culprit.function == "burn"))'
    AS_TRACER=()
  done
}
