#!/usr/bin/env bats
# Attaching with no eBPF, or past its budget: libuv's counters are read from outside.
# shellcheck disable=SC2030,SC2031,SC2034,SC2153,SC2016
load record

# An ordinary user attaches to a scene of their own, with bpf() refused as a container's policy would.
start_as_user() {
  prepare_user
  cp "$BUILD/tests/programs/refuse" "$SCENES_JS" "$PROGRAMS/go.js" .
  AS_TRACER=("${AS_USER[@]}" ./refuse bpf)
  start "${AS_USER[@]}" "$(node_for_user)" scenes.js "$@"
}

watched() {
  start_as_user "$@"
  attach -p "$TARGET"
  touch go
  wait "$TARGET" "$TRACER"
}

@test "without eBPF, its own user gets a plain Node's stalls, phases and culprits, and one line on what root adds" {
  watched phases
  holds '[.stalls[] | [.phase, .phase_inferred, .cause, .culprit.function]] ==
    [["timers", true, "cpu", "burn"], ["poll", true, "cpu", "burn"], ["check", true, "cpu", "burn"]]'
  holds '.processes[0].source == "watch" and any(.stretches[]; .kind == "watched")'
  holds '[[.stalls[].duration_ns], [$facts[0][].ns]] | transpose | all(.[0] - .[1] | fabs < 6e6)' --slurpfile facts facts.json
  [[ $(grep -c sudo tracer.log) == 1 ]]
}

@test "its own user, whose perf cannot see the kernel, is told which file a stall kept reading" {
  prepare_user
  cp "$PROGRAMS/incidents/price-lookup-rereads-file.js" reads.js
  AS_TRACER=("${AS_USER[@]}")
  START_MS=1500 background "${AS_USER[@]}" "$(node_for_user)" reads.js
  TARGET=$PID
  eventually "${AS_TRACER[@]}" loopscope record --force -o trace -p "$TARGET"
  wait "$TARGET"
  holds '.findings[0] | .cause == "sync-fs" and .culprit.function == "lookUpPrices" and (.detail | test("price-table"))'
}

@test "watched, ticks are libuv's own count, and utilization its own figure" {
  watched counts
  local within
  within="FROM ticks WHERE start_ns > $(fact_time .from) AND start_ns <= $(fact_time .to)"
  # The edges of the stretch are placed only to within a look, in which this scene turns a few times.
  is "SELECT abs(sum(iterations) - $(jq .ticks facts.json)) <= 6 AND max(handles) > 0 $within" 1
  is "SELECT abs(1.0 * sum(busy_ns) / (max(end_ns) - min(start_ns)) - $(jq .utilization facts.json)) < 0.01 $within" 1
}

@test "watched, Workers and children that come later are found" {
  watched workers
  holds '(.loops | length == 3) and ([.stalls[] | select(.phase == "timers" and .samples > 0).loop] | unique | length == 2)'
  watched cluster
  holds '(.processes | length == 4) and ([.stalls[] | select(.samples > 0).pid] | unique | length == 3)'
}

@test "watched, a jammed pool is found" {
  start_as_user jam
  attach -p "$TARGET"
  touch go
  eventually finds pool-saturated '' 'open'
}

@test "with perf refused too, a hung loop is still found, a sleeping one has its stack, and the remedy is named" {
  start_as_user hang
  AS_TRACER+=(./refuse perf)
  touch go
  eventually test -e hanging
  attach -p "$TARGET"
  eventually holds '(.stalls | length == 1 and .[0].ongoing) and any(.notes[]; test("refuses perf.*perf_event_"))'
  detach
  kill "$TARGET"
  start_as_user exec
  AS_TRACER+=(./refuse perf)
  attach -p "$TARGET"
  touch go
  wait "$TRACER"
  finds child-process exec 'sleep 1'
}

@test "without eBPF, a loop that keeps no counters is refused, with both ways in" {
  start "$SCENES" compute
  run -1 "$BUILD/tests/programs/refuse" bpf loopscope record -o trace -p "$TARGET"
  [[ $output == *sudo* && $output == *libloopscope.so* && ! -e trace ]]
}

with_a_match_and_no_ebpf() {
  touch go
  "${SCENES%/*}/refuse" bpf loopscope record -o trace --match 'scenes\.js serve' 2>log &
  local tracer=$!
  eventually grep -q 'recording to' log
  "$NODE" "$SCENES_JS" serve &
  eventually sh -c "loopscope report --json trace | jq -en 'input.loops | length == 1 and all(.ticks > 5)'"
  kill -INT $tracer
  wait $tracer
}

@test "--match watches by itself when eBPF is refused" {
  needs_root
  export NODE SCENES SCENES_JS
  unshare --pid --fork --mount-proc --kill-child bash -ec "$(declare -f eventually with_a_match_and_no_ebpf); with_a_match_and_no_ebpf" 3>&-
  holds '.processes[0].source == "watch"'
}

# Whether the tracer holds a link of a program that hooks the waits.
hooked() {
  local id
  while read -r id; do
    bpftool prog show id "$id" | grep -qE 'name loopscope_(wait|in_)' && return
  done < <(cat "/proc/$TRACER/fdinfo/"* 2>/dev/null | awk '/^link_id/ { link = 1 } link && /^prog_id/ { print $2; link = 0 }')
  return 1
}
unhooked() { ! hooked; }

@test "no stall or tick is lost, doubled or invented as eBPF goes off and comes back" {
  needs_root
  start "$NODE" "$PROGRAMS/change-overs.js"
  BUDGET=5% attach -p "$TARGET"
  touch go
  for _ in $(seq "$(rounds 2 20)"); do
    PATIENCE=70 eventually hooked
    # Long enough for a trial to have passed, and for eBPF to have seen some stalls.
    sleep 2.2
    touch flood
    eventually unhooked
    sleep 0.3
    rm flood
  done
  touch stop
  wait "$TARGET" "$TRACER"
  holds '[.stretches[] | select(.kind == "watched")] | length >= 2'
  holds '.started_monotonic_ns as $zero | .lost_events == 0 and ([.stalls, $facts[0].stalls] | transpose |
    all(.[0] != null and .[1] != null and (.[0].start_ns + $zero - .[1].start | fabs < 6e6) and (.[0].duration_ns - .[1].ns | fabs < 6e6)))' \
    --slurpfile facts facts.json
  is "SELECT sum(iterations) FROM ticks WHERE start_ns > $(fact_time .from) - 30e6 AND start_ns <= $(fact_time .to) - 30e6" "$(jq .ticks facts.json)"
}

@test "a neighbour's system calls count against the budget, unless a loop has no counters to watch" {
  needs_root
  background dd if=/dev/zero of=/dev/null bs=1 status=none
  start "$NODE" "$SCENES_JS" serve
  BUDGET=2% attach -p "$TARGET"
  # Hooks on epoll's calls alone cost such a neighbour nothing.
  if bpftool prog show | grep -q loopscope_in_; then hooked; else eventually holds 'any(.stretches[]; .kind == "watched")'; eventually unhooked; fi
  detach
  start "$SCENES" compute
  BUDGET=2% attach -p "$TARGET"
  eventually holds '.duration_ns > 1e9'
  hooked
  holds 'all(.stretches[]; .kind != "watched") and .target_cost_ns > 0'
}

@test "a process that keeps forking gets no uprobes, which would slow every fork for good" {
  needs_root
  start "$NODE" -e '(function again() { child_process.spawn("true").on("exit", () => again(fs.writeFileSync("ready", ""))); })()'
  BUDGET=2% attach -p "$TARGET"
  eventually holds '.duration_ns > 1.5e9 and .loops[0].ticks > 10'
  # A breakpoint makes a page of the code the process's own.
  [[ $(awk '/^[0-9a-f]+-/ { code = $2 == "r-xp" && $6 ~ /^\// } code && /^Anonymous/ { sum += $2 } END { print sum }' "/proc/$TARGET/smaps") == 0 ]]
}
