#!/usr/bin/env bats
# The frames that await a stack, in cold code and in code that has run often enough to be optimised.
# shellcheck disable=SC2016
load common
load stacks
load serving

AWAITING='[.frames[] | select(.awaiting)]'

agree_with_v8() {
  local shape shapes=(functions chain handler rejection all any race iteration generator)
  start "$NODE" "$@" "${shapes[@]}"
  for shape in "${shapes[@]}"; do
    sample_held
    jq -e --arg shape "$shape" '.[-2][0] == $shape' oracle
    always "($AWAITING | map([.function, .line, .column])) == \$v8 and
      ([.frames[].awaiting == true] | . == sort)" --argjson v8 "$(<oracle)" || { cat oracle; return 1; }
  done
}

go_further_than_v8() {
  local shape shapes=(returned allSettled subclass shared resolver forwarded operation compiled body)
  start "$NODE" "$SERVING/awaiting.js" "${shapes[@]}" thenOnly unawaited
  for shape in "${shapes[@]}"; do
    sample_held
    always "$AWAITING | map(select(.application)) | .[-1].function == \"main\" and
      (.[-2] | at == [\"$shape\", $(line_of "$SERVING/awaiting.js" "$shape")])"
  done
  # Here `main` awaits the handler, and says more than it does.
  sample_held
  always "$AWAITING | map(.function) == [\"main\"]"
  sample_held
  always "$AWAITING == []"
}

@test "awaiting frames are those of an error's stack" {
  agree_with_v8 "$SERVING/awaiting.js"
}

@test "awaiting frames are those of an error's stack in optimised code" {
  WARM=20000 agree_with_v8 "$SERVING/awaiting.js"
}

@test "a callback that holds a resolver is awaited too, and one that does not is not" {
  go_further_than_v8
}

@test "awaiting frames go through a source map, also where async functions were compiled away" {
  for target in node18 es2016; do
    "$ROOT/node_modules/.bin/esbuild" "$SERVING/awaiting.js" --bundle --minify --sourcemap --platform=node \
      --target=$target --outfile=bundle.js --log-level=error
    start "$NODE" bundle.js shared
    sample_held
    always "$AWAITING"' | length == 2 and all(.file | endswith("/awaiting.js")) and .[0].line == $line' \
      --argjson line "$(line_of "$SERVING/awaiting.js" shared)"
  done
}

@test "a callback that holds a resolver is awaited in optimised code" {
  WARM=20000 go_further_than_v8
}
