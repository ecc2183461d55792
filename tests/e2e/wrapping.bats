#!/usr/bin/env bats
# `record -- COMMAND` in the place of the command: signals, status and standard streams.
# shellcheck disable=SC2016,SC2030,SC2031,SC2153
load record

setup() {
  common_setup
  # It notes each signal that it is given to handle, and ends with status 9 once "drained" exists.
  cat >server.js <<'JS'
const fs = require('node:fs');
for (const name of process.argv.slice(2)) process.on(`SIG${name}`, () => fs.appendFileSync('signals', `${name}\n`));
setInterval(() => fs.existsSync('drained') && process.exit(9), 10);
setImmediate(() => fs.writeFileSync('ready', `${process.pid}`));
JS
}

# Usage: wrap SIGNAL...   Sets TARGET to loopscope's pid.
wrap() { start loopscope record --force -o trace -- "$NODE" server.js "$@"; }
got() { [[ $(xargs <signals) == "$*" ]]; }
state_is() { [[ $(ps -o stat= -p "$2") == "$1"* ]]; }

# Usage: ends_with STATUS [PID]
ends_with() {
  local status=0
  wait "${2:-$TARGET}" || status=$?
  ((status == $1)) || { echo "the status was $status"; return 1; }
}

@test "the command gets each signal once, and loopscope waits for it and exits with its status" {
  local names=(HUP INT QUIT ABRT USR1 USR2 PIPE ALRM TERM CONT WINCH) sent=() name
  wrap "${names[@]}"
  for name in "${names[@]}"; do
    kill "-$name" "$TARGET"
    sent+=("$name")
    eventually got "${sent[@]}"
  done
  touch drained
  ends_with 9
  got "${names[@]}"
  holds '.complete and .ending == "exited with status 9"'
}

@test "a signal that kills the command gives the status that a shell would, and leaves no orphan" {
  wrap
  kill -USR2 "$TARGET"
  ends_with 140
  start loopscope record --force -o trace -- sh -c '"$0" server.js; true' "$NODE"
  kill -TERM "$TARGET"
  ends_with 143
  run ! kill -0 "$(<ready)"
  holds .complete
}

@test "as a container's first process it lets the command drain for as long as it takes" {
  needs_root
  start unshare --pid --fork --mount-proc --kill-child loopscope record -o trace -- "$NODE" server.js TERM
  kill -TERM "$(pgrep -P "$TARGET")"
  eventually got TERM
  local drained_ns
  drained_ns=$(($(query 'SELECT duration_ns FROM recording') + 5500000000))
  eventually holds ".duration_ns > $drained_ns"
  touch drained
  ends_with 9
}

@test "Ctrl-Z stops both and fg resumes both, and the command alone decides what Ctrl-C means" {
  screen new-session -d -x 100 -y 24 'bash --norc'
  screen send-keys "loopscope record -o trace -- '$NODE' server.js INT QUIT" Enter
  eventually test -s ready
  screen send-keys C-z
  eventually screen_shows Stopped
  eventually state_is T "$(<ready)"
  screen send-keys 'fg; echo status $?' Enter
  eventually state_is S "$(<ready)"
  screen send-keys C-c
  eventually got INT
  screen send-keys C-c
  eventually got INT INT
  screen send-keys "C-\\"
  eventually got INT INT QUIT
  touch drained
  eventually screen_shows 'status 9'
  got INT INT QUIT
}

@test "a terminal that goes away hangs up on the command" {
  screen new-session -d "exec loopscope record -o trace -- '$NODE' server.js HUP"
  eventually test -s ready
  screen kill-server
  eventually got HUP
  touch drained
  eventually holds .complete
}

@test "closed standard streams stay closed for the command, and harm nothing" {
  local list='for fd in 0 1 2; do test -e /proc/$$/fd/$fd && open=$open$fd; done; echo "$open" >open; "$0" -e "setTimeout(() => {}, 1)"; exit 5'
  run -5 bash -c 'exec loopscope record --force -o trace -- sh -c "$0" "$1" <&-' "$list" "$NODE"
  [[ $(<open) == 12 ]]
  holds '.complete and (.loops | length) == 1'
  run -5 bash -c 'exec loopscope record --force -o trace -- sh -c "$0" "$1" <&- >&- 2>&-' "$list" "$NODE"
  [[ -z $(<open) ]]
  holds '.complete and (.loops | length) == 1'
  run -1 bash -c 'exec loopscope report trace >&-'
}

@test "a closed pipe on standard error changes no status" {
  mkfifo errors
  start bash -c 'exec "$@" 3<>errors 2>errors 3>&-' - loopscope record -o trace -- "$NODE" server.js
  touch drained
  ends_with 9
  holds .complete
}

@test "a blocked standard error holds up no recording, and what it misses is counted" {
  mkfifo errors
  exec 7<>errors
  # Fills the pipe.
  run ! dd if=/dev/zero of=errors bs=4096 oflag=nonblock
  start bash -c 'exec "$@" 2>errors' - loopscope record -o trace --threshold 1ms -- "$NODE" -e '
    require("./server.js");
    setInterval(() => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 3), 5)'
  eventually holds '.stalls | length > 200'
  background cat errors >log
  eventually grep -aE 'loopscope: dropped [0-9]+ lines while standard error was blocked' log
  kill -KILL "$PID"
  wait "$PID" || true
  run ! dd if=/dev/zero of=errors bs=4096 oflag=nonblock
  touch drained
  ends_with 9
  holds .complete
}

@test "a trace that is deleted or replaced is not said to be written, and the command is still looked after" {
  wrap TERM 2>log
  rm trace
  eventually grep 'deleted' log
  kill -TERM "$TARGET"
  eventually got TERM
  touch drained
  ends_with 9
  run ! grep wrote log
  rm drained
  start loopscope record --force -o trace -- sh -c '"$0" server.js; true' "$NODE" 2>log
  loopscope record --force -o trace -- "$NODE" -e 'setTimeout(() => {}, 1)'
  touch drained
  ends_with 1
  grep -E 'deleted|replaced' log
  run ! grep wrote log
  holds '.complete and (.processes[0].command | test(" -e "))'
}
