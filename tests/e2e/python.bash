# What the tests of Python share. PYTHON is Debian's unless it is set.
# shellcheck disable=SC2016,SC2034
PYTHON=${PYTHON:-/usr/bin/python3}
PYTHONS=$PROGRAMS/python
export PYTHONDONTWRITEBYTECODE=1

# The number of the line that ends in a comment of this one word.
python_line() { grep -nE "# $2\$" "$PYTHONS/$1" | cut -d: -f1; }

needs_modules() {
  "$PYTHON" -c 'import importlib.util, sys; sys.exit(not all(map(importlib.util.find_spec, sys.argv[1:])))' "$@" && return
  [[ $PYTHON != /usr/bin/python3 ]] || { echo "Debian's Python lacks one of: $*"; return 1; }
  skip "conda-forge does not have all of these for this Python yet: $*"
}

# Usage: start_upstream SECONDS. Starts a server that takes that long to answer, and exports its port.
start_upstream() {
  background /usr/bin/python3 "$PYTHONS/upstream.py" "$1" >upstream
  eventually test -s upstream
  UPSTREAM=$(<upstream)
  export UPSTREAM
}

# Usage: ask METHOD PATH. Asks the service that listens on the file `socket`.
ask() { curl --silent --fail --max-time 60 --output /dev/null --unix-socket socket --request "$1" "http://shop$2"; }

# True of a stack that churn.py can have had, with a gap where a frame is marked unreadable. Some instructions have
# no line, which shows as 0.
GENUINE='[.frames[] | select(.file // "" | startswith("/srv/"))] as $frames |
  any(.frames[]; .kind == "unreadable") as $marked |
  ($frames | map(.file) | unique | length) <= 1 and
  ($frames | map(.file[-4:-3] as $family | "\(.function | rtrimstr($family)):\(.line // 0)") | join(" ") |
    test("^(|<module>:[0-5]|outer:[05-8]|(left_leaf:1 )?left:3 outer:7|(right_leaf:2 )?right:[04] outer:8)$") or
    ($marked and test("^((left_leaf:1 ?)?(left:3 ?)?(outer:7)?|(right_leaf:2 ?)?(right:4 ?)?(outer:8)?)$")))'
