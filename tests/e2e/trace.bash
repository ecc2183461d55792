# For the tests that read synthetic traces.
load common

PATH=$PATH:$BUILD/tests/tools
export TZ=UTC

setup_file() {
  synthetic-trace --ticks 60000 "$BATS_FILE_TMPDIR/app.trace"
}

setup() {
  common_setup
  cp "$BATS_FILE_TMPDIR/app.trace" .
}

# Prints the rows of a query on app.trace, as CSV with no heading.
rows() { loopscope sql --csv app.trace "$1" | tail -n +2; }

# Takes jq's arguments. Unlike `jq -e`, it fails when there is no input.
holds() { [[ $(jq "$@") == true ]]; }

# Usage: refuses STATUS PATTERN COMMAND... It must print one line, to standard error alone.
# shellcheck disable=SC2154
refuses() {
  run "-$1" --separate-stderr "${@:3}"
  [[ -z $output && ${#stderr_lines[@]} == 1 && $stderr =~ $2 ]] || { echo "$output$stderr"; return 1; }
}

is_plain_text() {
  iconv -f UTF-8 -t UTF-8 "$1" >/dev/null && ! LC_ALL=C grep -aP '[\x00-\x09\x0b-\x1f\x7f]|\xe2\x80[\xaa-\xae]' "$1"
}

# Usage: blocks_of LANGUAGE PAGE. Prints each such block of a page in docs/, ending in a NUL.
blocks_of() {
  awk -v opening="\`\`\`$1" '$0 == "```" && inside { printf "%c", 0; inside = 0 } inside; $0 == opening { inside = 1 }' "$ROOT/docs/$2"
}
