#!/usr/bin/env bats
# Findings that have no stall, and what a process holds. tests/unit/diagnose_faults.c has their bounds.
# The helpers read and set variables, which shellcheck cannot follow.
# shellcheck disable=SC2030,SC2031,SC2034,SC2153
load record

FAULTS=$PROGRAMS/faults.js

teardown() {
  common_teardown
  [[ -z ${GROUP:-} ]] || eventually rmdir "$GROUP"
}

@test "a loop that is mostly busy under one function is found, and advised" {
  launched "$NODE" "$FAULTS" busy
  finds loop-busy formatTotals '% busy'
  holds '.findings[0].advice | test("once.* use it again")'
}

@test "a loop that turns without sleeping is spinning" {
  launched "$NODE" "$FAULTS" spin
  finds spinning pollForDeadline 'read and wrote nothing'
}

@test "connections that wait behind slow ticks are a backlog" {
  launched "$NODE" "$FAULTS" accept
  holds 'any(.findings[]; .cause == "accept-backlog" and .culprit.function == "reprice")'
}

@test "a process out of descriptors says what they are" {
  launched prlimit --nofile=80:80 "$NODE" "$FAULTS" leak
  finds descriptor-limit '' 'the limit is 80: \d+ on .*faults.js'
}

@test "data that piles up for a peer is found, and one large reply is not" {
  launched "$NODE" "$FAULTS" publish
  finds write-backlog '' 'the connection from 127.0.0.1'
  launched "$NODE" "$FAULTS" largeReply
  holds 'all(.findings[]; .cause != "write-backlog")'
  is 'SELECT max(unsent_bytes) > 2e7 FROM vitals' 1
}

@test "a heap that fills until the abort is the first finding" {
  run -134 launched prlimit --core=0 "$NODE" --max-old-space-size=60 "$FAULTS" hoard
  finds heap-limit '' 'ran out of heap'
}

# Usage: in_memory_group BYTES COMMAND...
in_memory_group() {
  needs_root
  if [[ -e /sys/fs/cgroup/memory/memory.limit_in_bytes ]]; then
    GROUP=$(mktemp -d "/sys/fs/cgroup/memory$(awk -F: '$2 == "memory" { print $3 }' /proc/self/cgroup)/loopscope-test.XXXXXX")
    echo "$1" >"$GROUP/memory.limit_in_bytes"
  else
    GROUP=$(mktemp -d /sys/fs/cgroup/loopscope-test.XXXXXX)
    echo "$1" >"$GROUP/memory.max"
  fi
  # shellcheck disable=SC2016
  launched sh -c 'echo $$ >"$0/cgroup.procs" && exec "$@"' "$GROUP" "${@:2}" || STATUS=$?
}

@test "the kernel's kill for lack of memory is found" {
  in_memory_group 100000000 "$NODE" "$FAULTS" hoardBuffers
  ((STATUS == 137))
  finds heap-limit '' 'the kernel killed .* limit of 100 MB'
}

@test "a loop that waits for its pages is paging" {
  launched "$BUILD/tests/programs/paging" "$BUILD/paging-$$"
  holds 'any(.findings[]; .cause == "paging")'
  is 'SELECT max(major_faults) > 100 FROM vitals' 1
}

@test "a stall says what its callback was for, and how many connections waited" {
  launched "$NODE" "$FAULTS" crowd
  finds cpu decodeFrame
  holds '.stalls | max_by(.duration_ns) | (.trigger | test("^its connection at :\\d+ with 127.0.0.1:")) and .waiting == 5'
}

@test "a dump shows what keeps a script alive, the interval that is running included" {
  needs_root
  start "$NODE" "$FAULTS" linger
  touch go
  eventually test -e hanging
  run -0 loopscope dump -p "$TARGET"
  [[ $output == *'listening on 127.0.0.1:'* && $output == *'2 connections to 127.0.0.1:'* ]]
  [[ $output == *'sleep 60'* && $output == *expireKeys* ]]
  loopscope dump --json -p "$TARGET" | jq -e '.loops[0].handles | test("1 timer")'
}
