#!/usr/bin/env bats
# Each program in tests/programs/incidents must get the first finding that expected.tsv gives it.
# The helpers read and set variables, which shellcheck cannot follow.
# shellcheck disable=SC2030,SC2031,SC2034,SC2153
load record

# The table is dealt out in this many parts, which can then run side by side.
PARTS=8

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

# Usage: diagnose_part RECORDER FOLDER PART
diagnose_part() {
  local file cause phase name range detail wrong=0 count=0
  while IFS=$'\t' read -r file cause phase name range detail; do
    count=$((count + 1))
    diagnose "$@" || wrong=$((wrong + 1))
  done < <(sed -n "$(($3 + 1))~${PARTS}p" "$2/expected.tsv")
  ((count > 0 && wrong == 0))
}

attach_before_start() {
  START_MS=1200 background "$@"
  TARGET=$PID
  eventually loopscope record --force -o trace -p "$TARGET" && wait "$TARGET"
}

when_launched() { diagnose_part launched "$PROGRAMS/incidents" "$1"; }

when_attached() {
  needs_root
  diagnose_part attach_before_start "$PROGRAMS/incidents" "$1"
}

without_perf() {
  prepare_user
  cp -r "$PROGRAMS/incidents" "$BUILD/tests/programs/refuse" .
  NODE=$(node_for_user)
  AS_TRACER=("${AS_USER[@]}" ./refuse perf)
  diagnose_part launched "$SCRATCH/incidents" "$1"
}

@test "incidents are diagnosed launched, part 1" { when_launched 1; }
@test "incidents are diagnosed launched, part 2" { when_launched 2; }
@test "incidents are diagnosed launched, part 3" { when_launched 3; }
@test "incidents are diagnosed launched, part 4" { when_launched 4; }
@test "incidents are diagnosed launched, part 5" { when_launched 5; }
@test "incidents are diagnosed launched, part 6" { when_launched 6; }
@test "incidents are diagnosed launched, part 7" { when_launched 7; }
@test "incidents are diagnosed launched, part 8" { when_launched 8; }

@test "incidents are diagnosed attached, part 1" { when_attached 1; }
@test "incidents are diagnosed attached, part 2" { when_attached 2; }
@test "incidents are diagnosed attached, part 3" { when_attached 3; }
@test "incidents are diagnosed attached, part 4" { when_attached 4; }
@test "incidents are diagnosed attached, part 5" { when_attached 5; }
@test "incidents are diagnosed attached, part 6" { when_attached 6; }
@test "incidents are diagnosed attached, part 7" { when_attached 7; }
@test "incidents are diagnosed attached, part 8" { when_attached 8; }

@test "incidents are diagnosed for an ordinary user without perf, part 1" { without_perf 1; }
@test "incidents are diagnosed for an ordinary user without perf, part 2" { without_perf 2; }
@test "incidents are diagnosed for an ordinary user without perf, part 3" { without_perf 3; }
@test "incidents are diagnosed for an ordinary user without perf, part 4" { without_perf 4; }
@test "incidents are diagnosed for an ordinary user without perf, part 5" { without_perf 5; }
@test "incidents are diagnosed for an ordinary user without perf, part 6" { without_perf 6; }
@test "incidents are diagnosed for an ordinary user without perf, part 7" { without_perf 7; }
@test "incidents are diagnosed for an ordinary user without perf, part 8" { without_perf 8; }
