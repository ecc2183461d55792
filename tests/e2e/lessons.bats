#!/usr/bin/env bats
# Each lesson runs as an ordinary user, leaves nothing behind, and makes its point.
# shellcheck disable=SC2016
load learn

lesson() {
  needs_root
  prepare_user
  cp -r "$BUILD/lessons" bin
  mkdir -m 777 tmp
  TMPDIR=$SCRATCH/tmp unshare --pid --fork --mount-proc bash -c '"$@" >show.json && echo /proc/[0-9]* >processes' \
    - "${AS_USER[@]}" loopscope learn --json "$1"
  [[ $(<processes) == /proc/1 && -z $(ls -A tmp) ]]
  holds '[.runs[].explanation | test("not measured|[{}]|\\[if")] | any | not'
}

@test "every lesson that is listed has a test here" {
  diff <(loopscope learn | awk '$1 ~ /^[0-9]+$/ { print $2 }') <(sed -n 's/^  lesson //p' "$BATS_TEST_FILENAME")
}

@test "nextTick comes before promises, and both before the loop" {
  lesson order
  holds '$steps[:3] | map([.name, .phase]) == [["main script", "startup"], ["tick", "startup"], ["promise", "startup"]]'
  holds '.runs[0].explanation | contains($steps[1:5] | map(.name) | join(", "))'
}

@test "one tick passes through all seven phases, and the loop exits with nothing active" {
  lesson phases
  holds '$steps[1:-1] | map(.phase) == ["timers", "pending", "idle", "prepare", "poll", "check", "closing"] and all(.tick <= 1)'
  holds 'step("on_closed") | .queue == "closing" and .output == "closed\n" and .scheduled.line > .code.last_line'
  holds '.runs[0] | printed("active after") == [0] and (.runtime | test("libuv 1"))'
}

@test "a timer is late behind a busy callback, and from I/O an immediate beats it" {
  lesson timers
  holds '.runs[0] | printed("fired")[0] >= 300'
  holds '.runs[1].explanation | test("poll phase, it was ioImmediate, ioTimeout")'
}

@test "the later client is served first while the loop sleeps" {
  lesson clients
  holds '.runs[0].explanation | test("connected as client 1, client 2, and were served as client 2, client 1")'
  holds 'step("onData").why | test("slept .* in epoll")'
}

@test "a file goes through the pool and a socket does not" {
  lesson file
  holds 'step("onRead") | .phase == "poll" and (.why | test("Pool worker [1-4] finished"))'
  holds '.runs[1] | (.explanation | test("pool 0 requests")) and any(.steps[]; .name == "onData")'
}

@test "four threads make half of eight hashes queue" {
  lesson pool
  holds '.runs | map(.steps[0].pool.workers | length) == [4, 8]'
  holds '$steps[0].pool | .queued + .finished >= 4'
  holds '(.runs[0].explanation | test("on 4 threads")) and (.runs[1].explanation | test("on [5-8] threads"))'
}

@test "pbkdf2Sync makes a ping wait, and pbkdf2 does not" {
  lesson sync
  holds '.runs | map(printed("ping")[0]) | .[0] > 2 * .[1]'
  holds '.runs | map(.timeline | map(.name) | index("pool 1") != null) == [false, true]'
}

@test "modest clients wait for a greedy one only when the primes are counted on the loop" {
  lesson primes
  holds '.runs | map(printed("modest") | min) | length == 4 and .[0] > 2 * (.[1:] | max)'
  holds '.runs | map(.timeline[1].name) == [null, "Worker 1", "Worker 1", "pool 1"]'
}

@test "nextTick starves a timer and setImmediate does not" {
  lesson starvation
  holds '.runs | map(printed("beats")[0]) | .[0] == 0 and .[1] > 0'
}

@test "poll's cost grows with the descriptors, epoll's does not, and select has a limit" {
  lesson waiting
  holds 'def row($way): step("wait_in_" + $way).output | split("\n")[-2] | [scan("[0-9]+|stuck|too many")];
    row("read")[1] == "stuck" and row("select")[4] == "too many" and
    (row("poll")[4] | tonumber) > 10 * (row("epoll")[4] | tonumber)'
}

@test "a loop serves a crowd in the least memory, and one at a time serves one" {
  lesson connections
  holds '$steps[:4] | map(.output | split("\n")[-2] | [scan("[0-9.]+") | tonumber]) |
    .[0][0] == 1 and .[3][0] > 100 and .[1][1] > 10 * .[3][1] and .[2][1] > 10 * .[3][1]'
}

@test "the crowd is scaled down to the limits" {
  run -0 bash -c 'ulimit -n 250 && loopscope learn --print connections'
  [[ $output == *"limits allow 200 clients"* ]]
}

@test "each myth fails its run" {
  lesson myths
  holds '[step("timer", "ticked") | [.tick, .phase]] | .[0] == .[1]'
  holds 'step("first").tick == step("second").tick'
  holds '.runs[0] | [.explanation | scan("\" (True|False)")[0]] ==
    [range(6) | "False"] + [if .phases[0] == "timers" then "True" else "False" end, "False"]'
  holds '.runs[0].explanation | test("pool had 1 request: fs.stat")'
  holds 'step("onStat").phase == "poll" and step("onData").phase == "poll" and step("onListening").queue == "nextTick"'
  holds '.runs[0] | (.phases[0] == "timers") == (.runtime | test("libuv 1.4[0-4]")) and printed("threads")[0] > 5'
}

@test "an await returns to its caller, and resumes before the loop turns" {
  lesson await
  holds '.runs[0].explanation | test("as: before await, inner, end of script, after await, timer\\.")'
  holds '$steps[0].moments | any(.stack == ["inner:1", "outer:4", "main script:9"])'
}

@test "chains take turns, and a returned promise costs two" {
  lesson chains
  holds '.runs[0].explanation | contains("a1, b1, a2, b2, b3, b4")'
  holds '.runs[1].explanation | contains("a1, b1, b2, b3, a2, b4") and contains("ran 2 jobs")'
}

@test "the shop's stall is traced to its regular expression" {
  lesson top
  holds '.runs[0].explanation | test("finding: regex in isPlain +shop.js:5")'
}
