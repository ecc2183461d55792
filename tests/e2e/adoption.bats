#!/usr/bin/env bats
# Which loop is a thread's, and whether a wait is that loop's own.
# shellcheck disable=SC2030,SC2031,SC2034,SC2153,SC2016
load record

RUNTIMES=$PROGRAMS/runtimes

@test "a callback that runs its own loop again is one stall" {
  for way in launched attached; do
    $way lua5.1 "$RUNTIMES/nested.lua"
    holds '.stalls | length == 1 and (.[0] | .phase == "timers" and .duration_ns > 38e7 and .duration_ns < 5e8)'
  done
}

@test "Neovim is stalled while a callback waits for a child, and not while it idles in insert mode" {
  for way in launched attached; do
    HOME=$SCRATCH $way nvim --headless --clean -n -S "$RUNTIMES/editor.lua"
    holds '.stalls | length == 1 and (.[0] | .cause == "child-process" and .duration_ns > 38e7 and .duration_ns < 6e8)'
  done
}

@test "a program that another loopscope launched has its phases right in both traces" {
  needs_root
  start loopscope record -o first -- "$NODE" "$SCENES_JS" phases
  attach -p "$(<ready)"
  touch go
  wait "$TARGET" "$TRACER"
  for trace in first trace; do report_holds $trace '[.stalls[].phase] == ["timers", "poll", "check"]'; done
}

# Usage: stays_idle COMMAND...
stays_idle() {
  needs_root
  start "$@"
  eventually grep -q poll "/proc/$TARGET/wchan"
  for _ in $(seq "$(rounds 3 200)"); do
    loopscope dump --json -p "$TARGET" | jq -e '.stalls == [] and (.loops | length == 1)'
    loopscope record --force -o trace -d 150ms -p "$TARGET"
    holds '.stalls == [] and (.loops | length == 1 and .[0].idle_ns > 0)'
  done
}

ASLEEP='open("ready", "w").close(); asyncio.new_event_loop().run_until_complete(asyncio.sleep(3600))'

@test "an idle uvloop is never taken for hung" {
  stays_idle /usr/bin/python3 -c "import asyncio, uvloop; uvloop.install(); $ASLEEP"
}

@test "an idle asyncio is never taken for hung" {
  stays_idle /usr/bin/python3 -c "import asyncio; $ASLEEP"
}

@test "an idle Node is never taken for hung" {
  stays_idle "$NODE" -e 'fs.writeFileSync("ready", ""); setTimeout(() => {}, 36e5)'
}

@test "an idle luv is never taken for hung" {
  stays_idle lua5.1 -e 'uv = require("luv"); io.open("ready", "w"); uv.new_timer():start(36e5, 0, print); uv.run()'
}

@test "an idle Neovim is never taken for hung" {
  HOME=$SCRATCH stays_idle nvim --headless --clean -n -c 'call writefile([], "ready")'
}
