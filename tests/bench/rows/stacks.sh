#!/bin/bash
# What walking costs, in CPU time, on a Node that runs the TypeScript compiler: deep stacks, a 9 MB script and every tier.
set -euo pipefail
"${NODE:-node}" -e '
  const typescript = require("typescript");
  const source = fs.readFileSync(require.resolve("typescript/lib/typescript.d.ts"), "utf8");
  setInterval(() => typescript.transpileModule(source, {}), 1);' &
compiler=$!
trap 'kill $compiler' EXIT
sleep 2
read -r prepare first warm resident < <("$BUILD/tests/tools/stack-samples" --cost --count 2000 $compiler)
printf '%s\t%s\t%s\n' \
  "reading Node's symbols" "$prepare ms" "100 ms" \
  "the first stack walk" "$first ms" "100 ms" \
  "a later stack walk" "$warm ms" "1 ms" \
  "a walker's resident memory" "$resident MB" "64 MB"
