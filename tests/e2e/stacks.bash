# What the stack tests share.
# shellcheck disable=SC2034
STACKS=$PROGRAMS/stacks

# Starts a program and waits for its first line, which goes to the file `said`.
start() {
  rm -f said
  background "$@" >said
  eventually test -s said
}

# Usage: sample [OPTION...]. Samples the program that was started last, into the file `samples`.
sample() { "${SAMPLER[@]}" "$BUILD/tests/tools/stack-samples" "$@" "$PID" >samples; }

stop() {
  kill -KILL -- "-$PID"
  wait "$PID" 2>/dev/null || true
}

# Usage: share_holds PERCENT JQ-CONDITION [JQ-OPTION...]. In the condition, `own` is the application's frames
# and `names` every frame's function.
share_holds() {
  local prelude='def own: [.frames[] | select(.application)]; def names: [.frames[].function | values];
    def at: [.function, .line];'
  jq -se "$prelude length > 0 and ([.[] | select($2)] | length) * 100 >= length * $1" "${@:3}" <samples >/dev/null &&
    return
  echo "not true of $1% of the samples: $2"
  jq -c "$prelude select(($2) | not) | .frames |= map([.function, .file, .line, .column, .application])" \
    "${@:3}" <samples | head -n 2 | cut -c 1-3000
  return 1
}

# Usage: soon PERCENT JQ-CONDITION [JQ-OPTION...]. Samples until the program has settled where that holds.
soon() { PATIENCE=10 eventually sampled_share_holds "$@"; }
sampled_share_holds() { sample "${SAMPLE_OPTIONS[@]}" && share_holds "$@"; }

# The number of the line that ends in a comment of this one word.
line_of() { grep -nE "// $2\$" "$1" | cut -d: -f1; }
