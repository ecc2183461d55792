#!/usr/bin/env bats
# What is recorded, checked against what each program measures of itself: launched, and attached.
load record

counts_match() {
  local from to
  from=$(fact_time .from)
  to=$(fact_time .to)
  is "SELECT sum(iterations) FROM ticks WHERE start_ns > $from AND start_ns <= $to" "$(jq .ticks facts.json)"
  loopscope report --json --from "${from}ns" --to "${to}ns" trace |
    jq -en --slurpfile own facts.json 'input | (.loops | length == 1) and (.loops[0].utilization - $own[0].utilization | fabs < 0.01)'
}

# Usage: pool_shows KIND REQUESTS LATE WORKERS   LATE of them started only after another had finished.
pool_shows() {
  is "SELECT count(*), sum(started_ns >= (SELECT min(finished_ns) FROM work WHERE kind = '$1')), count(DISTINCT worker),
        min(queued_ns <= started_ns AND started_ns <= finished_ns AND finished_ns <= called_back_ns), min(loop)
      FROM work WHERE kind = '$1' AND NOT cancelled" "$2,$3,$4,1,1"
  holds ".pools[0].threads == $4"
}

node_counts() {
  "$1" "$NODE" "$SCENES_JS" counts
  counts_match
}
@test "Node's ticks and utilization are libuv's own, launched" { node_counts launched; }
@test "Node's ticks and utilization are libuv's own, attached" { node_counts attached; }

c_counts() {
  "$1" "$SCENES" counts
  counts_match
}
@test "a C program's ticks and utilization are its own, launched" { c_counts launched; }
@test "a C program's ticks and utilization are its own, attached" { c_counts attached; }

node_phases() {
  "$1" "$NODE" "$SCENES_JS" phases
  phases_match timers poll check
  holds '[.stalls[] | [.phase, .phase_inferred]] == [["timers", false], ["poll", false], ["check", false]]'
}
@test "time burnt in Node shows in its phase, launched" { node_phases launched; }
@test "time burnt in Node shows in its phase, attached" { node_phases attached; }

c_phases() {
  "$1" "$SCENES" phases
  phases_match timers pending idle prepare poll check closing
  is 'SELECT max(pending), max(closing), max(timers), max(requests) FROM ticks' 1,1,1,1
}
@test "time burnt in C shows in each of the seven phases, launched" { c_phases launched; }
@test "time burnt in C shows in each of the seven phases, attached" { c_phases attached; }

nested_wait() {
  "$1" "$NODE" "$SCENES_JS" exec
  holds '(.stalls | length == 1 and .[0].duration_ns >= 1e9) and (.loops | length == 1 and .[0].busy_ns >= 1e9)'
  "$1" "$SCENES" nested
  holds '(.stalls | length == 1 and .[0].duration_ns >= 29e7 and .[0].phase == "timers") and (.loops | length == 1)'
}
@test "execSync and a nested uv_run are stalls, not idle time, launched" { nested_wait launched; }
@test "execSync and a nested uv_run are stalls, not idle time, attached" { nested_wait attached; }

outside() {
  for scene in leave jump_out; do
    "$1" "$SCENES" $scene
    holds '.stalls == [] and .findings == [] and .loops[0].outside_ns > 4e8 and .loops[0].lag_ns.max < 5e7'
    holds '.episodes[0] | .kind == "outside" and .culprit.function == "main"'
  done
  "$1" "$SCENES" leave_alive
  holds '.stalls | length == 1 and .[0].phase == "outside" and .[0].duration_ns >= 5e8'
}
@test "sleeping outside uv_run is a stall only if a live loop is entered again, launched" { outside launched; }
@test "sleeping outside uv_run is a stall only if a live loop is entered again, attached" { outside attached; }

pools() {
  "$1" "$NODE" "$SCENES_JS" hashes
  pool_shows crypto.pbkdf2 8 4 4
  UV_THREADPOOL_SIZE=2 "$1" "$NODE" "$SCENES_JS" hashes
  pool_shows crypto.pbkdf2 8 6 2
  "$1" "$SCENES" pool
  pool_shows hash_block 8 4 4
  is 'SELECT count(*), count(started_ns) FROM work WHERE cancelled' 1,0
  is 'SELECT max(work_queued) >= 4, max(work_running) FROM ticks' 1,4
  [[ $(sort -n facts.json | uniq -c | xargs) == '1 -125 8 0' ]]
}
@test "work is followed from its queueing to its callback, launched" { pools launched; }
@test "work is followed from its queueing to its callback, attached" { pools attached; }

descendants() {
  "$1" "$NODE" "$SCENES_JS" workers
  holds '([.loops[].name] | sort) == ["main", "worker", "worker"] and ([.stalls[] | select(.culprit.function == "burn") | .loop] | unique | length == 2)'
  "$1" "$NODE" "$SCENES_JS" cluster
  holds '([.loops[].pid] | unique | length == 4) and ([.stalls[] | select(.culprit.function == "burn") | .pid] | unique | length == 3)'
}
@test "Workers and restarted cluster children are traced, and Node's helper loops are not, launched" { descendants launched; }
@test "Workers and restarted cluster children are traced, and Node's helper loops are not, attached" {
  descendants attached
  holds '[.processes[].exit_code] == [0, 7, 7, 7]'
}

exec_ends_image() {
  "$1" "$SCENES" become_another sleep 0.4
  holds '.stalls == []'
  "$1" "$SCENES" become_another "$NODE" "$SCENES_JS" pause
  holds '([.processes[].pid] | length == 2 and .[0] == .[1]) and [.stalls[].culprit.function] == ["burn"]'
}
@test "an exec ends one program and begins another, launched" { exec_ends_image launched; }
@test "an exec ends one program and begins another, attached" { exec_ends_image attached; }

@test "npm start is traced through to the script" {
  jq -n --arg start "'$NODE' '$SCENES_JS' pause" '{scripts: {$start}}' >package.json
  launched npm start --offline --no-update-notifier
  holds 'any(.stalls[]; .culprit.function == "burn")'
}

@test "a command that turns itself into a daemon is followed" {
  launched "$NODE" "$SCENES_JS" daemon
  holds '(.loops | length == 2) and .stalls[-1].pid == .loops[1].pid and .stalls[-1].culprit.function == "burn"'
}

@test "a C program names its loop and marks spans and counters" {
  launched "$SCENES" annotated
  holds '.loops[0].name == "checkout"'
  is 'SELECT name, counter, value > 4e6 OR value = -3 FROM annotations ORDER BY time_ns' $'order,0,1\npayment,0,1\nbasket,1,1'
}

@test "no event is lost at the full speed of a setImmediate chain" {
  launched "$NODE" "$SCENES_JS" immediates
  holds ".lost_events == 0 and (.loops[0].ticks - $(jq .ticks facts.json) | . >= 0 and . <= 2)"
}

@test "256 loops in one process are all traced" {
  launched "$SCENES" threads 256
  holds '.lost_events == 0 and ([.loops[] | select(.tid != .pid and .ticks >= 20)] | length == 256)'
}

@test "a stall is in the trace, with its culprit, while it is still going on, and keeps it after SIGKILL" {
  touch go
  background loopscope record -o trace -- "$NODE" "$SCENES_JS" hang 2>log
  eventually holds '(.complete | not) and (.stalls[0] | .ongoing and .culprit.function == "burn")'
  eventually grep 'so far.*burn' log
  kill -KILL "$(<ready)"
  wait "$PID" || status=$?
  ((status == 137))
  holds '.complete and .ending == "killed by SIGKILL" and (.stalls[0] | (.ongoing | not) and .culprit.function == "burn")'
}

@test "a hang before the first uv_run has a culprit, and is no stall" {
  echo 'function loadConfig() { for (const end = Date.now() + 700; Date.now() < end; ); } loadConfig(); setTimeout(() => {}, 1);' >slow.js
  launched "$NODE" slow.js
  holds '.findings == [] and (.episodes[0] | .kind == "startup" and .culprit.function == "loadConfig") and .loops[0].startup_ns > 7e8'
}
