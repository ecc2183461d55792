#!/bin/bash
# What walking a stack costs, in CPU time. Samples come 10 ms apart, as the profile's do, so the processor's caches are as
# cold as they are in use. The server is Express under wrk. The TypeScript compiler has deep stacks and a 9 MB script.
set -euo pipefail
folder=$(mktemp -d)
started=()
trap 'kill "${started[@]}" 2>/dev/null; rm -rf "$folder"' EXIT
walk() { "$BUILD/tests/tools/stack-samples" --cost "$@"; }
microseconds() { awk "BEGIN { printf \"%.0f µs\", 1000 * $1 }"; }

env -C "$folder" "${NODE:-node}" "$PWD/tests/programs/express-server.js" &
server=$!
started+=("$server")
until [[ -s $folder/port ]]; do sleep 0.1; done
wrk -t1 -c16 -d300 "http://127.0.0.1:$(<"$folder/port")/" >/dev/null &
started+=($!)
sleep 3
read -r _ _ serving _ < <(walk --every 10 --count 2000 "$server")
read -r _ _ at_once _ < <(walk --count 5000 "$server")
kill "${started[@]}"

"${NODE:-node}" -e '
  const typescript = require("typescript");
  const source = fs.readFileSync(require.resolve("typescript/lib/typescript.d.ts"), "utf8");
  setInterval(() => typescript.transpileModule(source, {}), 1);' &
started=($!)
sleep 2
read -r prepare first compiling resident < <(walk --every 10 --count 1000 "${started[0]}")
printf '%s\t%s\t%s\n' \
  "reading Node's symbols" "$prepare ms" "100 ms" \
  "the first stack walk" "$first ms" "100 ms" \
  "a later walk of a server" "$(microseconds "$serving")" "100 µs" \
  "the same, one straight after another" "$(microseconds "$at_once")" "" \
  "a later walk of the compiler" "$(microseconds "$compiling")" "1 ms" \
  "a walker's resident memory" "$resident MB" "64 MB"
