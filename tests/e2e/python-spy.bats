#!/usr/bin/env bats
# Our stacks beside py-spy's. `make test-pythons` installs it.
# shellcheck disable=SC2016,SC2034
load common
load stacks
load python

@test "a stopped process's stack equals py-spy's" {
  for shape in methods generators unicode awaiting regex; do
    start "$PYTHON" "$PYTHONS/shapes.py" $shape
    soon 100 '.asleep or .subject'
    kill -STOP "$PID"
    eventually grep -q '^State:.T' "/proc/$PID/status"
    "$ROOT/build/pythons/py-spy/bin/py-spy" dump --nonblocking --json --pid "$PID" >spied
    sample --count 3
    # py-spy gives a function's bare name, and from 3.13 a frame around constructors that Python's tracebacks hide.
    share_holds 100 '[.frames[] | select(.kind == "python" and (.awaiting | not)) |
      [(.function | split(".") | last), .file, .line]] == $spied' \
      --argjson spied "$(jq '.[0].frames | map(select(.filename != "__init__") | [.name, .filename, .line])' spied)"
    stop
  done
}
