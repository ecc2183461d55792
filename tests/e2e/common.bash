# Loaded by every end-to-end test. Each test runs in a scratch folder that an ordinary user can use too, and
# whatever it started with `background` is ended after it.
# shellcheck disable=SC2034
bats_require_minimum_version 1.5.0

ROOT=$(cd "$BATS_TEST_DIRNAME/../.." && pwd)
BUILD=${BUILD:-$ROOT/build}
NODE=${NODE:-node}
PROGRAMS=$ROOT/tests/programs
BATS_TEST_TIMEOUT=${BATS_TEST_TIMEOUT:-300}
PATH=$BUILD:$PATH:/usr/sbin

common_setup() {
  SCRATCH=$(mktemp -d "${TMPDIR:-/tmp}/loopscope-test.XXXXXX")
  chmod 777 "$SCRATCH"
  cd "$SCRATCH" || return
  STARTED=()
}

common_teardown() {
  [[ ! -S $SCRATCH/tmux ]] || screen kill-server 2>/dev/null || true
  local pid
  for pid in "${STARTED[@]}"; do kill -KILL -- "-$pid" 2>/dev/null || true; done
  ((${#STARTED[@]} == 0)) || wait "${STARTED[@]}" 2>/dev/null || true
  # What ran in tmux may still be writing as it ends.
  eventually rm -rf "$SCRATCH"
}

setup() { common_setup; }
teardown() { common_teardown; }

# Starts a command in a process group of its own and sets PID.
background() {
  set -m
  "$@" </dev/null 3>&- &
  PID=$!
  set +m
  STARTED+=("$PID")
}

# Retries a command until it succeeds, for up to $PATIENCE seconds.
eventually() {
  local deadline=$((SECONDS + ${PATIENCE:-15}))
  until "$@" >/dev/null 2>&1; do
    ((SECONDS < deadline)) || { "$@"; return; }
    sleep 0.05
  done
}

needs_root() {
  ((EUID == 0)) && return
  [[ -z ${CI:-} ]] || { echo "CI must run as root"; return 1; }
  skip "needs root"
}

# Copies loopscope to where an ordinary user can reach it. AS_USER prefixes a command to run it as one.
prepare_user() {
  mkdir -p "$SCRATCH/bin"
  cp "$BUILD/loopscope" "$BUILD/libloopscope.so.0" "$SCRATCH/bin"
  PATH=$SCRATCH/bin:$PATH
  AS_USER=(env "HOME=$SCRATCH")
  ((EUID != 0)) || AS_USER+=(setpriv --reuid 65534 --regid 65534 --clear-groups)
}

# Usage: report_holds TRACE JQ-CONDITION [JQ-OPTION...]
report_holds() {
  loopscope report --json "$1" >"$SCRATCH/report.json" || return
  jq -e "${@:3}" "$2" "$SCRATCH/report.json" >/dev/null && return
  echo "not true of the report: $2"
  jq -c '{notes, lost_events, stalls, episodes, loops, pools, stretches, processes} | del(.. | .stack?, .advice?)' "$SCRATCH/report.json" | head -c 2500
  return 1
}

# tmux, on a server of the test's own.
screen() { LC_ALL=C.UTF-8 tmux -u -f /dev/null -S "$SCRATCH/tmux" "$@" 3>&-; }
screen_shows() { screen capture-pane -p | grep -E -- "$1" || { screen capture-pane -p; return 1; }; }

# Usage: rounds FEW MANY   How often to repeat something: MANY under `make test-all`, and otherwise FEW.
rounds() { if [[ -n ${THOROUGH:-} ]]; then echo "$2"; else echo "$1"; fi; }
