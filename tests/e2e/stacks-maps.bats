#!/usr/bin/env bats
# Source maps, and the files that a script can point us at.
# shellcheck disable=SC2016,SC2034
load common
load stacks

setup() {
  common_setup
  mkdir -p src dist node_modules/repeater
  cp "$STACKS/orders.ts" src
  echo 'exports.repeat = function repeat(step) { for (;;) step(); };' >node_modules/repeater/index.js
}

bundle() {
  "$ROOT/node_modules/.bin/esbuild" src/orders.ts --bundle --minify --platform=node --log-level=error \
    --outfile=dist/app.js "$@"
}

gives_original() {
  soon 100 'own | map(at) == [["reconcileOrders", $waits], ["(anonymous)", $repeats], ["closeBooks", $repeats]] and
    all(.file == $file) and .[0].column == 11' --arg file "$PWD/src/orders.ts" \
    --argjson waits "$(line_of src/orders.ts waits)" --argjson repeats "$(line_of src/orders.ts repeats)"
}

# The Node on PATH, since the one under test may be where that user cannot reach.
start_as_nobody() { start setpriv --reuid 65534 --regid 65534 --groups 4242 node dist/app.js; }

stays_minified() { soon 100 'own | length >= 3 and all(.file | endswith("dist/app.js")) and all(.minified)'; }

note_says() { sample --count 3 2>notes && [ "$(wc -l <notes)" = 1 ] && grep -F "$1" notes; }

@test "a minified bundle's map: named by the bundle, inline, or only beside it" {
  for kind in linked inline external; do
    rm -f dist/*
    bundle --sourcemap=$kind
    start "$NODE" dist/app.js
    gives_original
    share_holds 100 'any(.frames[]; .file // "" | endswith("node_modules/repeater/index.js"))'
    share_holds 100 'any(.frames[]; .package == "repeater") and own[0].function_line == 8 and all(.frames[]; .minified | not)'
    stop
  done
}

@test "a map that was not deployed is found in a given folder" {
  bundle --sourcemap
  mkdir -p 'kept maps/dist'
  mv dist/app.js.map 'kept maps/dist'
  start "$NODE" dist/app.js
  stays_minified
  SAMPLE_OPTIONS=(--maps nowhere --maps 'kept maps')
  gives_original
}

@test "the TypeScript compiler's map" {
  "$ROOT/node_modules/.bin/tsc" src/orders.ts --outDir dist --sourceMap --noCheck --target es2022 --module commonjs \
    --newLine crlf --emitBOM
  start "$NODE" dist/orders.js
  gives_original
}

@test "a map that is a FIFO, a device, cut short or too large is passed over" {
  bundle --sourcemap
  mv dist/app.js.map whole
  start "$NODE" dist/app.js
  for make in 'mkfifo' 'ln -s /dev/zero' 'ln -s /proc/self/environ' 'truncate -s 20G'; do
    $make dist/app.js.map
    stays_minified
    rm dist/app.js.map
  done
  head -c 200 whole >dist/app.js.map
  stays_minified
  note_says "$PWD/dist/app.js.map was not used, because it is not whole JSON"
}

@test "the map of a later build is not used, and that of the same build is" {
  bundle --sourcemap
  start "$NODE" dist/app.js
  bundle --sourcemap
  gives_original
  sed -i '1i console.log("deployed");' src/orders.ts
  bundle --sourcemap
  stays_minified
  note_says 'the script was built again'
}

@test "a byte order mark does not shift a bundle's columns" {
  bundle --sourcemap
  sed -i '1s/^/\xef\xbb\xbf/' dist/app.js
  # Each column of the first line is a line of the source.
  jq -n '{sources: ["a.ts"], mappings: ("AAAA" + ",CACA" * 3000)}' >dist/app.js.map
  start "$NODE" dist/app.js
  column=$(head -n 1 dist/app.js | LC_ALL=C grep -boE 'for\(;;\)' | cut -d: -f1)
  # Less the mark's three bytes, past the seven of the loop's head, and counted from 1.
  soon 100 'own[] | select(.file | endswith("a.ts")) | .line == $line' --argjson line $((column - 3 + 7 + 1))
}

@test "sources that a map says to ignore are not the application's" {
  bundle --sourcemap
  jq '.sources |= map(sub("../node_modules/repeater/index.js"; "webpack://shop/./vendor/my%20repeater.js") |
    sub("../src"; "webpack://shop/./src")) | .ignoreList = [.sources | map(test("vendor")) | index(true)]' \
    dist/app.js.map >map
  mv map dist/app.js.map
  start "$NODE" dist/app.js
  soon 100 'any(.frames[]; .file == "vendor/my repeater.js") and (own | map(.file) | unique) == ["src/orders.ts"]'
}

@test "a script whose name is a FIFO is not opened" {
  mkfifo pipe.js pipe.js.map
  start "$NODE" "$STACKS/shapes.js" named "$PWD/pipe.js" '//# sourceMappingURL=pipe.js'
  soon 100 'own[1] | at == ["named", 1]'
}

@test "root reads no map that the target's user may not" {
  needs_root
  bundle --sourcemap
  start_as_nobody
  chmod 600 dist/app.js.map
  stays_minified
  note_says "that the program's user may read"
  chmod 640 dist/app.js.map
  stays_minified
  chgrp 4242 dist/app.js.map
  gives_original
  chmod 700 dist
  stays_minified
}

@test "a user with CAP_SYS_PTRACE lends the target none of its own rights" {
  needs_root
  bundle --sourcemap
  start_as_nobody
  cp "$BUILD/tests/tools/stack-samples" .
  sample() {
    setpriv --reuid 4243 --regid 4243 --clear-groups --inh-caps +sys_ptrace,+dac_read_search \
      --ambient-caps +sys_ptrace,+dac_read_search ./stack-samples "$PID" >samples
  }
  gives_original
  chown 4243 dist/app.js.map
  chmod 600 dist/app.js.map
  stays_minified
}
