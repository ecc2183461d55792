# For tests that record the programs in tests/programs, which begin once the file "go" exists.
# shellcheck disable=SC2034,SC2153
load common

SCENES_JS=$PROGRAMS/scenes.js
SCENES=$BUILD/tests/programs/scenes
OPTIONS=()

# Attaches in the background with OPTIONS, sets TRACER, and returns once all is in place.
# With a budget, how much is traced would depend on what else the machine does, so there is none unless BUDGET says.
attach() {
  rm -f tracer.log
  background "${AS_TRACER[@]}" loopscope record --force -o trace --budget "${BUDGET:-off}" "${OPTIONS[@]}" "$@" 2>tracer.log
  TRACER=$PID
  eventually grep -q 'recording to' tracer.log || { cat tracer.log; return 1; }
}

detach() {
  kill -INT "$TRACER"
  wait "$TRACER"
}

# Starts a program, sets TARGET, and returns once it is ready.
start() {
  rm -f go ready
  background "$@"
  TARGET=$PID
  eventually test -e ready
}

# Usage: launched|attached COMMAND...   Records the whole of a program into the file "trace".
launched() {
  touch go
  "${AS_TRACER[@]}" loopscope record --force -o trace "${OPTIONS[@]}" -- "$@" 3>&-
}

attached() {
  needs_root
  start "$@"
  attach -p "$TARGET"
  touch go
  wait "$TARGET"
  wait "$TRACER"
}

holds() { report_holds trace "$@"; }

query() { loopscope sql --csv trace "$1" | tail -n +2 | tr -d '\r'; }

# Usage: is QUERY EXPECTED
is() {
  local got
  got=$(query "$1")
  [[ $got == "$2" ]] || { printf '%s\ngave %s, not %s\n' "$1" "$got" "$2"; return 1; }
}

# Usage: finds CAUSE CULPRIT [DETAIL-REGEX]   The first finding.
finds() {
  # shellcheck disable=SC2016
  holds '.findings[0] | .cause == $cause and (.culprit.function // "") == $culprit and (.detail // "" | test($detail))' \
    --arg cause "$1" --arg culprit "$2" --arg detail "${3:-}"
}

# A time that the program wrote to facts.json, on the trace's clock.
fact_time() { echo $(($(jq "$1" facts.json) - $(loopscope report --json trace | jq .started_monotonic_ns))); }

# Each phase in facts.json got the time that the program burnt in it, within 2 ms.
phases_match() {
  local phase column
  for phase in "$@"; do
    column=${phase/#idle/idle_phase}_ns
    is "SELECT abs(sum($column) - $(jq ".$phase.ns" facts.json)) < 2e6 FROM ticks
        WHERE end_ns > $(fact_time ".$phase.from") AND start_ns < $(fact_time ".$phase.to")" 1
  done
}

# Starts Express, with the words before it, and sets TARGET and URL.
start_express() {
  rm -f port
  background "$@" "$NODE" "$PROGRAMS/express-server.js"
  TARGET=$PID
  eventually test -s port
  URL=http://127.0.0.1:$(<port)
}

# wrk's log shows requests, and no failed one.
all_answered() {
  cat "$1"
  grep -q 'requests in' "$1" && ! grep -qE 'Socket errors|Non-2xx' "$1"
}

# The Node under test, at a path that an ordinary user can reach. A conda one needs the libraries beside it.
node_for_user() {
  local node
  node=$(readlink -f "$(command -v "$NODE")")
  if ! "${AS_USER[@]}" test -x "$node"; then
    mkdir -p "$SCRATCH/node/bin" "$SCRATCH/node/lib"
    cp "$node" "$SCRATCH/node/bin"
    ldd "$node" | grep -o "${node%/bin/*}/[^ ]*" | xargs -r cp -t "$SCRATCH/node/lib"
    node=$SCRATCH/node/bin/${node##*/}
  fi
  echo "$node"
}

# A Node of one major version, or Debian's, from the matrix's folder.
find_node() {
  make -s -C "$ROOT" "build/nodes/$1/bin/node" >&2
  echo "$ROOT/build/nodes/$1/bin/node"
}
