#!/usr/bin/env bats
# The harness itself, on small suites that are written here.
# shellcheck disable=SC2016
load common

# Usage: add_test NAME BODY [MARKS]
add_test() {
  printf '%s "%s" {\n%s\n}\n' @test "$1" "$2" >>suite.bats
  touch schedule.tsv
  [[ -z ${3:-} ]] || printf 'suite\t%s\t%s\n' "$3" "$1" >>schedule.tsv
}

# Usage: harness [VARIABLE=VALUE...] -- [OPTION...]   Clear of the variables and the PATH of the bats around it.
harness() {
  local variables=()
  while [[ $1 != -- ]]; do variables+=("$1") && shift; done
  env -i "PATH=${PATH//$BATS_LIBEXEC:/}" "${variables[@]}" "$ROOT/tests/harness/run.mjs" --folder . "${@:2}" 3>&-
}

@test "only a timed test is tried again, once, and it is named and counted" {
  add_test 'a race (rare)' 'echo >>race; [[ $(wc -l <race) == 2 ]]'
  add_test 'bent by a neighbour' 'echo >>bent; [[ $(wc -l <bent) == 2 ]]' timed
  add_test 'always slow' 'echo >>slow; false' timed
  run -1 harness --
  [[ $(wc -l <race) == 1 && $(wc -l <slow) == 2 ]]
  [[ $output == *'retried: suite: bent by a neighbour'*'failed: suite: a race (rare)'* ]]
  [[ ${lines[-1]} == '1 passed, 2 failed, 0 skipped, 2 retried, '* ]]
}

@test "a test that is marked alone starts when all others have ended" {
  add_test first '[[ -e one && -e two ]]' alone
  add_test second 'sleep 0.5; touch one' waits
  add_test third 'touch two'
  run -0 harness --
  [[ ${lines[-1]} == '3 passed, 0 failed'* ]]
}

@test "a patient test runs beside one with no mark, and gives way to it" {
  add_test first 'nice >first; timeout 20 sh -c "until [ -e second ]; do sleep 0.05; done"'
  add_test second 'nice >second' patient
  harness --
  (($(<second) > $(<first) || $(<first) == 19))
}

@test "long, once and nodes choose the tests" {
  add_test lengthy 'echo lengthy >>ran' long
  add_test single 'echo single >>ran' once
  add_test versions 'echo "node$NODE" >>ran' 'nodes -long long'
  ran() { rm -f ran && harness "$@" >/dev/null && sort ran | xargs; }
  [[ $(ran --) == 'node single' ]]
  [[ $(ran -- --sanitized) == node ]]
  [[ $(ran THOROUGH=1 -- --sanitized) == 'lengthy node single' ]]
  [[ $(ran -- --node 18 --node 20) == 'node18 node20' ]]
}

@test "a skip fails in CI, and so do the tests of a file that cannot be set up" {
  add_test one 'skip "no such thing here"'
  run -0 harness --
  [[ $output == *'no such thing here'*'0 passed, 0 failed, 1 skipped'* ]]
  run -1 harness CI=true --
  add_test two true
  echo 'setup''_file() { false; }' >>suite.bats
  run -1 harness --
  [[ ${lines[-1]} == '0 passed, 2 failed'* ]]
}

@test "a row that names no test, an unknown mark and an unknown file are refused" {
  add_test one true timed
  harness -- --check
  run -2 harness -- other
  printf 'suite\ttimed\trenamed\nsuite\tflaky\tone\n' >schedule.tsv
  run -1 harness -- --check
  [[ $output == *':1: no test in suite.bats has "renamed"'*':2: "flaky" is none of'* ]]
}

@test "CI goes on after a failed stage, lists each failure, and counts the tests" {
  mkdir bin
  cat >bin/make <<'END'
#!/bin/sh
case $1 in
test) printf '%s\n' '[====] Synthesis: Tested: 10 | Passing: 10 | Failing: 0 | Crashing: 0' 'failed: attach: this one' \
  '20 passed, 2 failed, 0 skipped, 3 retried, in 9 s'; exit 2 ;;
lint) echo 'make: *** [lint-shell] Error 1'; exit 2 ;;
esac
END
  chmod +x bin/make
  PATH=$SCRATCH/bin:$PATH run -1 "$ROOT/.ci/run"
  [[ ${output#*Summary} == *'3 retried'*'test: FAILED'*'this one'*'lint: FAILED'*lint-shell*'test-sanitize: ok'* ]]
  [[ ${lines[-1]} =~ ^3[0-9]\ passed,\ 3\ failed$ ]]
  echo '#!/bin/sh' >bin/make
  PATH=$SCRATCH/bin:$PATH run -0 "$ROOT/.ci/run"
  [[ ${lines[-1]} == *' passed, 0 failed' ]]
}
