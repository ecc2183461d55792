# What the tests of Python share. PYTHON is Debian's unless it is set.
# shellcheck disable=SC2034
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
