#!/usr/bin/env bats
# JavaScript frames. `make test-matrix` runs this file on every supported Node.
# shellcheck disable=SC2016,SC2034
load common
load stacks

UNOPTIMISED=(--no-opt)
! "$NODE" --no-maglev --eval '' 2>/dev/null || UNOPTIMISED+=(--no-maglev)
INTERPRETED=("${UNOPTIMISED[@]}" --no-sparkplug)
BASELINE=("${UNOPTIMISED[@]}" --sparkplug --always-sparkplug)

# Every JavaScript frame below hold() has the function, file, line and column that V8 itself reports.
agrees_with_v8() {
  local spin
  for spin in '' 1; do
    SPIN=$spin start "$NODE" "$@"
    eventually grep -q '^\[' said
    soon 100 '.complete and all(.frames[]; .kind != "unreadable") and
      [.frames[] | select(.kind == "js" and (.awaiting | not)) | {function, file, line, column}] as $ours |
      $ours[0].function == "hold" and $ours[1:] == $v8' --argjson v8 "$(grep '^\[' said)" ||
      { cat said; return 1; }
    stop
  done
}

# Usage: busy_at KIND FUNCTION [NODE-OPTION...]
busy_at() {
  start "$NODE" "${@:3}" "$STACKS/busy.js" "$1"
  SAMPLE_OPTIONS=(--count 100)
  soon 90 "own[0] | at == [\"$2\", $(line_of "$STACKS/busy.js" "$1")]"
  share_holds 100 '.complete and (names | index("uv_run"))'
}

@test "interpreted and baseline code" {
  for shape in calls wide; do
    agrees_with_v8 "${INTERPRETED[@]}" "$STACKS/shapes.js" $shape
    agrees_with_v8 "${BASELINE[@]}" "$STACKS/shapes.js" $shape
  done
  agrees_with_v8 --interpreted-frames-native-stack "$STACKS/shapes.js" calls
}

@test "optimised code, with the functions inlined into it" {
  agrees_with_v8 --allow-natives-syntax "$STACKS/shapes.js" turbofan
  agrees_with_v8 --allow-natives-syntax "$STACKS/shapes.js" maglev
}

@test "optimised code that was thrown away while it ran" {
  agrees_with_v8 --allow-natives-syntax "$STACKS/shapes.js" discardedTurbofan
  agrees_with_v8 --allow-natives-syntax "$STACKS/shapes.js" discardedMaglev
}

@test "a loop that stays in Maglev's code, where there is one" {
  busy_at inlined scramble --no-opt
}

@test "code that replaced a running loop" {
  agrees_with_v8 "$STACKS/shapes.js" replaced
  busy_at loop loop
  stop
  busy_at inlined scramble
}

@test "methods, async functions, generators, inferred names and eval" {
  for shape in methods awaiting inferred evaluated; do agrees_with_v8 "$STACKS/shapes.js" $shape; done
}

@test "functions that capture many variables keep their names" {
  for shape in captures capturesHundreds; do agrees_with_v8 "$STACKS/shapes.js" $shape; done
}

@test "two-byte, Latin-1 and sliced sources, and a script's line offset" {
  for shape in twoByte latin1 sliced offset; do agrees_with_v8 "$STACKS/shapes.js" $shape; done
}

@test "an ES module's URL becomes a path" {
  mkdir 'café #1'
  cp "$STACKS/module.mjs" "$STACKS/hold.js" 'café #1'
  agrees_with_v8 'café #1/module.mjs'
}

# Makes $NODE use a copy of the file that holds V8, edited by a sed script, and then deleted.
use_deleted_v8() {
  local binary
  binary=$("$NODE" -p 'fs.readFileSync("/proc/self/maps", "utf8").match(/\/.*libnode\.so.*/)?.[0] ?? process.execPath')
  LC_ALL=C sed -z "$1" "$binary" >v8
  chmod +x v8
  exec 8<v8
  rm v8
  if [[ $binary == *libnode* ]]; then
    printf '#!/bin/bash\nLD_LIBRARY_PATH=%q LD_PRELOAD=/proc/self/fd/8 exec %q "$@"\n' "${binary%/*}" "$NODE" >node
    chmod +x node
    NODE=$PWD/node
  else
    NODE=/proc/self/fd/8
  fi
}

@test "a deleted Node, which copies its builtins where it would have mapped them" {
  use_deleted_v8 ''
  agrees_with_v8 "$STACKS/shapes.js" methods
}

@test "an unknown V8 still gets native frames" {
  use_deleted_v8 's/^v8dbg_type_Script__/v8dbg_type_Scrypt__/'
  start "$NODE" "$STACKS/busy.js" json
  soon 80 '.complete and all(.frames[]; .kind != "js") and any(names[]; test("JsonStringif")) and
    (names | index("uv_run"))'
}

@test "an addon is the application's, unless it is in node_modules" {
  mkdir node_modules
  cc -O2 -g -shared -fPIC "$STACKS/addon.c" -o addon.node
  cp addon.node node_modules
  echo 'setTimeout(function mine() { console.log(1); require(process.argv[2])(); });' >app.js
  start "$NODE" app.js ./addon.node
  soon 100 "own | map(at) == [[\"resize_image\", $(line_of "$STACKS/addon.c" resizes)], [\"mine\", 1]]"
  start "$NODE" app.js addon.node
  soon 100 '(own | map(.function)) == ["mine"] and (names | index("resize_image"))'
}

@test "a stack that is too deep keeps both ends" {
  start "$NODE" "$STACKS/shapes.js" deep
  soon 100 '.complete and (.frames | length) == 256 and own[0].function == "hold" and own[-1].function == "deep"
    and (names | index("uv_run")) and ([.frames[] | select(.kind == "unreadable")] | length) == 1'
}

@test "a regular expression is known by its pattern" {
  for tier in --regexp-interpret-all --no-regexp-tier-up; do
    busy_at regex regex $tier
    share_holds 90 '.subject == "^(\\w+\\s?)+$"'
    stop
  done
}

@test "the caller of a builtin that has no frame" {
  busy_at frameless frameless
  stop
  busy_at frameless frameless "${BASELINE[@]}"
}

@test "JavaScript is found below V8's, OpenSSL's and zlib's native code" {
  busy_at json json
  share_holds 80 'any(names[]; test("JsonStringif"))'
  share_holds 90 'names | index("node::Environment::RunTimers")'
  stop
  busy_at crypto crypto
  share_holds 90 'any(names[]; test("PBKDF2"))'
  stop
  busy_at zlib zlib
  share_holds 50 'any(names[]; test("deflate$"))'
  stop
  busy_at clock clock
}

@test "WebAssembly is known for what it is, and its caller is found" {
  busy_at wasm wasm
  share_holds 90 '.frames[0].function == "WebAssembly"'
}

@test "a Worker's stack" {
  start "$NODE" -e "new (require('worker_threads').Worker)('$STACKS/busy.js', { argv: ['loop'] })"
  worker_is_busy() {
    local task
    for task in "/proc/$PID/task"/*; do
      sample --count 1 --tid "${task##*/}" && share_holds 100 '.complete and own[0].function == "loop"' && return
    done
  }
  eventually worker_is_busy
}

@test "only the application's scripts are the application" {
  mkdir -p node_modules/helper
  cp "$STACKS/hold.js" node_modules/helper/index.js
  echo 'setTimeout(function mine() { require("helper")(); });' >app.js
  start "$NODE" app.js
  soon 100 '(own | map(.function)) == ["mine"] and (names | index("hold") and index("listOnTimeout"))'
}

# True of a stack that churn.js can have had. Line 0 is no line, as when a source moves while it is first read.
# A script's top level runs alone, for an instant.
GENUINE='[.frames[] | select(.file // "" | startswith("/srv/"))] as $frames |
  ($frames | map(.file) | unique | length) <= 1 and
  (($frames | map([.function, .function_line, .function_column])) == [["(anonymous)", 1, 1]] or
  ($frames | map(.file[-4:-3] as $family | [.function, .line] |
    if (.[0] | IN("inner" + $family, "(anonymous)")) and (.[1] | IN(0, 3)) then 0
    elif .[0] == "middle" + $family and (.[1] | IN(0, 2, 4)) then 1
    elif .[0] == "outer" + $family and (.[1] | IN(0, 1, 5)) then 2 else -1 end) |
    all(. >= 0) and . == unique))'

all_genuine() {
  share_holds 100 "$GENUINE"
  share_holds 98 'all(own[]; .line > 0)'
}

@test "heavy garbage collection gives no frame that was not on the stack" {
  start "$NODE" --max-semi-space-size=1 --stress-compaction "$STACKS/churn.js"
  sample --count 800
  all_genuine
  share_holds 50 'any(names[]; startswith("outer"))'
  share_holds 10 'any(names[]; test("CollectGarbage")) and any(names[]; startswith("outer"))'
  sample --count 300 --late 5
  all_genuine
}

@test "nor do a thousand recorded stalls" {
  stalls=$(rounds 200 1000)
  loopscope record --threshold 5ms -o trace -- "$NODE" --max-semi-space-size=1 "$STACKS/churn.js" $((stalls + 50)) 2>/dev/null
  report_holds trace "(.stalls | length) >= $stalls"
  jq -c '.stalls[] | select(.stack | length > 0) | {frames: .stack}' report.json >samples
  all_genuine
  share_holds 50 'any(names[]; startswith("outer"))'
  share_holds 100 'all(.frames[]; .file // "" | endswith("libloopscope.so") | not)'
}

@test "a sleeping Worker's frames are found in code that was mapped since the last sample" {
  cat >late.js <<'END'
const { Worker, isMainThread } = require('node:worker_threads');
if (isMainThread) setTimeout(() => {
  for (const end = Date.now() + 100; Date.now() < end; );
  setTimeout(() => new Worker(__filename), 50);
}, 100);
else setTimeout(function parked() { Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 400); }, 100);
END
  loopscope record -o trace -- "$NODE" late.js 2>/dev/null
  report_holds trace 'any(.episodes[]; .kind == "parked" and .culprit.function == "parked") and all(.findings[]; .cause != "wait")'
  loopscope sql --csv trace "SELECT count(*) > 0 AND count(*) = sum(samples.stack IN
    (SELECT stack FROM stack_frames WHERE function = 'parked')) AS whole
    FROM samples JOIN episodes ON episodes.id = samples.episode WHERE kind = 'parked'" | tr -d '\r' | grep -x 1
}
