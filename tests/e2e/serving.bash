# What the tests of awaiting frames and requests share. Their programs spin while the file `holding` exists.
# shellcheck disable=SC2034
SERVING=$PROGRAMS/serving
APPS=$ROOT/tests/apps
SCHEME=http

# Samples the program where it holds, and lets it go on. What V8 says awaits that spot is left in `oracle`.
sample_held() {
  eventually test -e holding
  sample --count 5
  mv holding oracle
}

# Usage: send TARGET [CURL-OPTION...]. To the server that was started last, which stays the one to sample.
send() {
  local server=$PID
  background curl -sko /dev/null --max-time 60 "${CURL[@]}" "${@:2}" "$SCHEME://127.0.0.1:$(<said)$1"
  CLIENT=$PID
  PID=$server
}

# Usage: names 'METHOD ROUTE'|none TARGET [CURL-OPTION...]
names() {
  send "${@:2}"
  sample_held
  wait "$CLIENT"
  # shellcheck disable=SC2016
  always '(if .route then "\(.method) \(.route)" else "none" end) == $request' --arg request "$1" || { echo "for $2"; return 1; }
}

# Usage: always JQ-CONDITION [JQ-OPTION...]. True of every sample; else shows one, without its native frames.
always() {
  share_holds 100 "$@" >/dev/null && return
  echo "not true of every sample: $*"
  jq -c '.frames |= map(select(.kind != "native") | "\(if .awaiting then "awaiting " else "" end)\(.function):\(.line)")' \
    samples | sort -u | head -n 3
  return 1
}

make_certificate() {
  openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost -keyout key.pem -out cert.pem
}
