#!/usr/bin/env bats
# Each program in tests/programs/incidents must get the first finding that expected.tsv gives it.
# The helpers read and set variables, which shellcheck cannot follow.
# shellcheck disable=SC2030,SC2031,SC2034,SC2153
load record

BATS_TEST_RETRIES=0

# shellcheck disable=SC2016
AS_EXPECTED='
  def any_of($choices): $choices == "-" or IN($choices | split("|")[]);
  (.loops | any(.ticks > 0)) and if $cause == "none" then .findings == [] else .findings[0] |
    .cause == $cause and (.phase | any_of($phase)) and (.advice | length > 0)
    and (.culprit.function // "" | split("[. ]"; null)[-1] | any_of($name))
    and ($lines == "-" or ((.culprit.line // 0) as $line | any($lines | split("|")[] | split("-") | map(tonumber); .[0] <= $line and $line <= .[1])))
    and ($detail == "-" or (.detail // "" | test($detail; "i")))
  end'

# Usage: diagnose RECORDER FOLDER, with a row of expected.tsv in the caller's variables.
diagnose() {
  "$1" "$NODE" "$2/$file" >/dev/null 2>&1 </dev/null &&
    holds "$AS_EXPECTED" --arg cause "$cause" --arg phase "$phase" --arg name "$name" --arg lines "$range" --arg detail "$detail" >/dev/null && return
  echo "# $file: $(jq -c '[.findings[] | [.cause, .phase, .culprit.function, .culprit.line, .detail]]' report.json)" >&3
  return 1
}

# A busy neighbour makes cpu-starved the true cause of anything, so a miss is shown and tried once more.
diagnose_all() {
  local file cause phase name range detail wrong=0 count=0
  while IFS=$'\t' read -r file cause phase name range detail; do
    count=$((count + 1))
    diagnose "$@" || diagnose "$@" || wrong=$((wrong + 1))
  done < <(tail -n +2 "$2/expected.tsv")
  ((count > 20 && wrong == 0))
}

attach_before_start() {
  START_MS=1200 background "$@"
  TARGET=$PID
  eventually loopscope record --force -o trace -p "$TARGET" && wait "$TARGET"
}

@test "every incident is diagnosed, launched" {
  diagnose_all launched "$PROGRAMS/incidents"
}

# bats test_tags=any-node
@test "every incident is diagnosed, attached" {
  needs_root
  diagnose_all attach_before_start "$PROGRAMS/incidents"
}

# bats test_tags=any-node
@test "every incident is diagnosed for an ordinary user to whom perf is refused" {
  prepare_user
  cp -r "$PROGRAMS/incidents" "$BUILD/tests/programs/refuse" .
  NODE=$(node_for_user)
  AS_TRACER=("${AS_USER[@]}" ./refuse perf)
  diagnose_all launched "$SCRATCH/incidents"
}
