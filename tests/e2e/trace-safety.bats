#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2154
load trace

is_sound() { [[ $(sqlite3 "$1" 'PRAGMA integrity_check') == ok ]]; }
small() { synthetic-trace --ticks 100 --work 0 --duration 1s "$@"; }

@test "a trace is private, and never replaces a file or follows a link" {
  (umask 0 && small 'new é.trace')
  [[ $(stat -c %a 'new é.trace'*) == 600 ]]
  echo precious >file
  ln -s file link
  ln -s nowhere dangling
  ln file hard
  refuses 1 'it exists; .*--force' small file
  refuses 1 'symbolic link' small --force link
  refuses 1 'symbolic link' small dangling
  refuses 1 'no ordinary file' small --force .
  refuses 1 'No such file' small missing/trace
  ln -s file hard-wal
  small --force hard
  [[ $(<file) == precious && ! -e nowhere ]]
}

@test "a new trace takes nothing from the log of an old one" {
  synthetic-trace --unfinished old.trace
  [[ -s old.trace-wal ]]
  small --force --stalls 0 old.trace
  report_holds old.trace '.complete and .stalls == [] and .duration_ns < 2e9'
}

@test "killed at any instant, the writer leaves a sound trace that is marked incomplete" {
  RANDOM=1
  for round in $(seq "$(rounds 8 25)"); do
    background synthetic-trace --everything --ticks 900000000 --work 9000000 --stalls 5000 --duration 1h --max-size 4M "$round.trace"
    eventually test -s "$round.trace"
    sleep "0.$((RANDOM % 3))$((RANDOM % 10))"
    kill -KILL "$PID"
    wait "$PID" || true
    report_holds "$round.trace" '.complete == false and .damage == null'
    is_sound "$round.trace"
  done
}

@test "a stall that was going on when the recorder died keeps its culprit" {
  synthetic-trace --unfinished dead.trace
  run -0 loopscope report dead.trace
  [[ $output == *'had not ended'*'cut short'* && ! -e dead.trace-wal ]]
  report_holds dead.trace '.stalls[-1] | .ongoing and .culprit.line > 0'
}

@test "finished and killed traces open from a read-only folder" {
  prepare_user
  mkdir locked
  synthetic-trace --unfinished locked/dead.trace
  cp app.trace locked/
  cp app.trace 'locked/log?less%.trace'
  sqlite3 'locked/log?less%.trace' 'PRAGMA journal_mode = WAL'
  chmod -R a=rX locked
  for trace in locked/*.trace; do "${AS_USER[@]}" loopscope report "$trace" | grep hashPassword; done
  chmod -R u+w locked
}

@test "what is no trace, is newer or was cut short is refused in one line" {
  echo text >text
  : >empty
  mkfifo fifo
  sqlite3 foreign 'CREATE TABLE t(x)'
  for file in text empty fifo foreign .; do refuses 1 'is not a trace' loopscope report "$file"; done
  refuses 1 'No such file' loopscope report missing
  head -c 200000 app.trace >short
  refuses 1 'malformed; .*copy it again' loopscope report short
  sqlite3 app.trace 'PRAGMA user_version = 3'
  refuses 1 'format 3 .* reads formats 1 to 2' loopscope report app.trace
}

@test "the file's own views are never run" {
  endless='WITH RECURSIVE r(x) AS (SELECT 1 UNION ALL SELECT x + 1 FROM r) SELECT max(x) AS id FROM r'
  sqlite3 app.trace "DROP VIEW stalls; CREATE VIEW stalls AS $endless; DROP TABLE stretches; CREATE VIEW stretches AS $endless"
  [[ $(timeout 20 loopscope sql --csv app.trace 'SELECT count(*) FROM stalls' | tail -1) == 12 ]]
  run -1 timeout 20 loopscope report app.trace
  [[ $output == *hashPassword*'is damaged'* ]]
}

# Each must end by itself with 0 or 1, within a cap on memory unless a sanitizer needs the address space.
survives() {
  local command
  for command in report 'report --json --from 0.5s' 'report --html' 'export -f perfetto' 'export -f folded' \
    'export -f cpuprofile' 'export -f pprof' sql; do
    local arguments=("$1")
    [[ $command != sql ]] || arguments+=('SELECT * FROM ticks, (SELECT max(detail) FROM work), (SELECT sum(queued) FROM pool_depths),
      (SELECT max(function) FROM profile JOIN stack_frames USING (stack)), (SELECT max(gc_ns) FROM vitals)')
    if ! (
      [[ $BUILD == *sanitize* ]] || ulimit -v 400000
      # shellcheck disable=SC2086
      ASAN_OPTIONS=exitcode=99 UBSAN_OPTIONS=exitcode=99 timeout 30 loopscope $command "${arguments[@]}" >/dev/null 2>errors ||
        (($? <= 2))
    ) || grep -qE 'CRITICAL|WARNING' errors; then
      echo "$command failed on $2: $(<errors)"
      return 1
    fi
  done
}

@test "scribbled bytes give a refusal or a partial view, never a crash" {
  synthetic-trace --everything --ticks 3000 --work 300 --duration 3s whole
  RANDOM=2
  for round in $(seq "$(rounds 6 20)"); do
    cp whole scribbled
    for _ in {1..10}; do
      printf '%b' "\\x$((RANDOM % 100))\\xff" | dd of=scribbled bs=1 seek=$(((RANDOM * 32768 + RANDOM) % $(stat -c %s whole))) conv=notrunc status=none
    done
    survives scribbled "round $round"
  done
}

@test "absurd values in any column never cause a crash" {
  synthetic-trace --everything --ticks 3000 --work 300 --duration 3s --unfinished whole
  sqlite3 whole 'PRAGMA journal_mode = DELETE'
  # Keys are left alone, so that the rows are still found.
  sqlite3 whole "SELECT 'UPDATE ' || t.name || ' SET [' || c.name || '] = @;' FROM sqlite_schema t, pragma_table_info(t.name) c
    WHERE t.type = 'table' AND NOT pk AND c.name NOT IN ('owner', 'series', 'process', 'loop', 'kind')" >changes
  RANDOM=3
  for value in NULL -1 9223372036854775807 -9223372036854775808 "x'ff00ff'" "printf('%.99999c', 'x')"; do
    for round in $(seq "$(rounds 2 5)"); do
      cp whole absurd
      while read -r change; do ((RANDOM % 4)) || echo "${change/@/$value}"; done <changes |
        sqlite3 -cmd 'PRAGMA synchronous = OFF' absurd
      survives absurd "$value, round $round"
    done
  done
}

@test "recording stops with the reason before the disk is full" {
  needs_root
  mkdir disk
  run -0 unshare --mount bash -c 'mount -t tmpfs -o size=16M none disk
    synthetic-trace --ticks 90000000 --duration 1h disk/trace; df --output=avail disk | tail -1; cp disk/* .'
  [[ ${lines[0]} == *'its disk is nearly full'* ]]
  ((lines[1] > 500 && lines[1] < 8000))
  report_holds trace '.loops[0].ticks > 100000 and .damage == null'
}

@test "on tmpfs, recording stops before the cgroup's memory is full" {
  needs_root
  mkdir disk
  # The cgroup is a stand-in, in a mount namespace of the test's own, and it fills once recording has begun.
  run -0 timeout 60 unshare --mount --cgroup bash -c 'mount -t tmpfs -o size=1G none disk
    mount -t tmpfs none /sys/fs/cgroup
    echo 100000000 >/sys/fs/cgroup/memory.max
    printf "anon 30000000\nfile 69000000\nshmem 0\n" >/sys/fs/cgroup/memory.stat
    synthetic-trace --live --ticks 6000000 disk/trace &
    until loopscope report --json disk/trace 2>/dev/null | jq -e ".loops[0].ticks > 50000" | grep -q true; do :; done
    printf "anon 30000000\nfile 69000000\nshmem 60000000\n" >/sys/fs/cgroup/memory.stat
    wait; cp disk/trace* .'
  [[ $output == *"cgroup's memory is nearly full"* ]]
  report_holds trace '.loops[0].ticks > 50000'
}

@test "a recorder whose trace was replaced fails, and leaves the new one alone" {
  background synthetic-trace --live --ticks 100 trace
  local first=$PID
  eventually test -s trace-wal
  background synthetic-trace --live --force --loops 1 trace
  ! wait "$first" || false
  eventually report_holds trace '(.loops | length) == 1 and .duration_ns > 2e9'
}

@test "recording stops before the limit on file size would kill it" {
  run -1 bash -c 'ulimit -f 12000; synthetic-trace --ticks 90000000 --duration 1h trace'
  [[ $output == *'ulimit -f'* ]]
  report_holds trace '.loops[0].ticks > 100000'
}

@test "a write that fails leaves a readable trace" {
  needs_root
  mkdir disk
  run -0 timeout 60 unshare --mount bash -c 'mount -t tmpfs -o size=64M none disk
    synthetic-trace --live --ticks 60000 disk/trace &
    until loopscope report --json disk/trace 2>/dev/null | jq -e ".loops[0].ticks > 0" | grep -q true; do :; done
    cat /dev/zero >disk/filler 2>/dev/null
    wait; cp disk/trace* .'
  [[ $output =~ 'cannot write '.*' is full'|'nearly full' ]]
  report_holds trace '.loops[0].ticks > 0 and .damage == null'
  is_sound trace
}
