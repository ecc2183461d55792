#!/usr/bin/env bats
# Runs the commands that the README and the manual show, against the programs that they show.
load record

setup() {
  common_setup
  needs_root
  block incident.md js 1 >server.js
  PORT=$("$NODE" -e 'const s = require("net").createServer().listen(0, "127.0.0.1", () => { console.log(s.address().port); s.close(); })')
  export PORT LD_LIBRARY_PATH=$BUILD
  # The real one would reset PATH.
  mkdir bin
  printf '#!/bin/sh\nexec "$@"\n' >bin/sudo
  chmod +x bin/sudo
  PATH=$SCRATCH/bin:$PATH
}

# Usage: block PAGE LANGUAGE NUMBER   A page's code block, with recordings cut short.
block() {
  awk -v fence="\`\`\`$2" -v wanted="$3" '/^```/ { inside = !inside && $0 == fence && ++count == wanted; next } inside' "$ROOT/docs/$1" | sed 's/-d 30s/-d 2s/'
}

# Runs a script in a PID namespace, since some commands look at every process. `serve` there starts the server
# and logs in until it is ended.
isolated() {
  # shellcheck disable=SC2016
  unshare --pid --fork --mount-proc --kill-child bash -ec '
    log_in() { for _ in $(seq 200); do curl -s "http://127.0.0.1:$PORT" >/dev/null || true; sleep 0.1; done; }
    serve() { node server.js & PID=$!; until curl -s "http://127.0.0.1:$PORT" >/dev/null; do sleep 0.05; done; }
    log_in & eval "$0"' "$1" 3>&-
}

@test "the incident, from the first look to the proof of the fix" {
  run -0 isolated "serve; $(block incident.md sh 1; block incident.md sh 2; block incident.md sh 3)"
  [[ $output == *'node server.js'* && $output == *'1. crypto in hashPassword  '*'server.js:5'*'Use crypto.pbkdf2'* ]]
  block incident.md diff 1 >change
  grep -qxF -- "$(sed -n 's/^-//p' change)" server.js
  sed -i "/pbkdf2Sync/c $(sed -n 's/^+//p' change)" server.js
  run -0 isolated "$(block incident.md sh 4)"
  report_holds after.loopscope '.findings == [] and .pools[0].work[0].kind == "crypto.pbkdf2"'
}

@test "attaching by pid, by pattern and through the library" {
  isolated "serve; $(block attaching.md sh 1)"
  isolated "$(block attaching.md sh 2)"
  for trace in app all pod; do report_holds $trace.loopscope '.findings[0].culprit.function == "hashPassword"'; done
  report_holds pod.loopscope '.processes[0].source == "probe"'
}

@test "the C library's example" {
  block library.md c 1 >shop.c
  printf 'Name: loopscope\nDescription: here\nVersion: 0\nCflags: -I%s/probe\nLibs: -L%s -lloopscope\n' "$ROOT" "$BUILD" >loopscope.pc
  PKG_CONFIG_PATH=$SCRATCH run -0 bash -ec "$(block library.md sh 1)"
  [[ $output == *checkout* && $output =~ baskets\ +3 ]]
}

@test "the README's commands" {
  background node server.js
  eventually curl -s "http://127.0.0.1:$PORT"
  local commands command
  mapfile -t commands < <(block ../README.md sh 2 | sed "s/PID/$PID/")
  local shown=('ticks/s' 'ticks/s' 'idle, waiting for events' 'order')
  ((${#commands[@]} == ${#shown[@]}))
  screen new-session -d -x 120 -y 50 -e "PORT=0" 'PS1=ready: bash --norc'
  for command in "${!commands[@]}"; do
    screen send-keys "clear; ${commands[command]}" Enter
    eventually screen_shows "${shown[command]}"
    screen send-keys C-c
    eventually screen_shows '^ready:$'
  done
}
