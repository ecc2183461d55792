#!/usr/bin/env bats
# Python programs, from the command line to the report.
# shellcheck disable=SC2016,SC2034
load record
load python

# A task of blocks.py, the cause of its stall, and what its evidence must say.
CASES=$(
  cat <<'END'
sleeps wait ^time.sleep
fetches sync-net ^urllib.request.urlopen: recvfrom on 127.0.0.1:[0-9]+
reads sync-fs ^io.open: openat on fifo
queries sync-fs ^sqlite3.Connection.execute
spawns child-process ^subprocess.run: sleep
locks wait ^threading.*wait: futex
encodes json ^json.dumps
matches regex ^regular expression /.\(a\+\)\+./
hashes crypto ^hashlib.pbkdf2_hmac
trusts crypto ^building a TLS context
compresses zlib ^gzip.compress
imports module-load ^import
collects gc ^garbage collection
computes cpu ^
shares wait ^waiting for the GIL: held by \S+ in crunch blocks.py:[0-9]+
END
)

each_case_is_diagnosed() {
  start_upstream 0.25
  # shellcheck disable=SC2046
  launched "$PYTHON" "$PYTHONS/blocks.py" "$1" $(cut -d' ' -f1 <<<"$CASES")
  holds '.loops[0].runtime | startswith("python 3.1")'
  while read -r task cause detail; do
    # The GIL may be lost between two steps of a task, and the stall is then in none.
    holds 'any(.stalls[]; .cause == $cause and (.detail // "" | test($detail)) and
      ($task == "shares" or (.task == $task and .culprit.application and .culprit.line > 0)))' \
      --arg task "$task" --arg cause "$cause" --arg detail "$detail"
  done <<<"$CASES"
}

@test "each cause, on asyncio's own loop" { each_case_is_diagnosed asyncio; }

@test "each cause, on uvloop" {
  needs_modules uvloop
  each_case_is_diagnosed uvloop
}

@test "following the advice ends the stalls" {
  start_upstream 0.25
  OPTIONS=(--threshold 120ms)
  launched "$PYTHON" "$PYTHONS/blocks.py" asyncio fixed sleeps fetches reads queries spawns locks hashes compresses \
    collects computes shares
  holds '.stalls == [] and any(.loops[]; .ticks > 100)'
}

@test "a loop that spins on a closed socket names its callback, however short, and the advice ends it" {
  launched "$PYTHON" "$PYTHONS/spins.py"
  holds '(.findings | length == 1 and (.[0] | .cause == "spinning" and (.advice | test("stop watching it")))) and
    (.profile | .total_ns as $all | any(.functions[]; (.function // "" | endswith("on_readable")) and .total_ns > $all / 25))'
  launched "$PYTHON" "$PYTHONS/spins.py" fixed
  holds '.findings == [] and .loops[0].ticks < 100'
}

@test "an ordinary user can launch Python and have its line" {
  prepare_user
  cp "$PYTHONS/blocks.py" .
  AS_TRACER=("${AS_USER[@]}")
  launched /usr/bin/python3 blocks.py asyncio sleeps computes
  holds '[.stalls[] | [.cause, .task, .culprit.kind]] == [["wait", "sleeps", "python"], ["cpu", "computes", "python"]]'
}

# The route that calls a blocking client is the one finding, with its line and its peer.
prices_are_the_finding() {
  holds '.findings | length == 1 and (.[0] |
    .cause == "sync-net" and .count == 4 and (.detail | test(" on 127.0.0.1:" + $port + "\\b")) and
    [.culprit.function, .culprit.line] == ["fetch_price", $line] and (.advice | test("httpx.AsyncClient")) and
    (.requests | map([.method, .route, .count])) == [["GET", "/shops/{shop}/prices/{item}", 4]])' \
    --arg port "$UPSTREAM" --argjson line "$(python_line shop.py fetches)"
}

ask_for_prices() { for item in tea milk 7 8; do ask GET "/shops/42/prices/$item?token=secret"; done; }

# Usage: serve_shop launched|attached COMMAND...
serve_shop() {
  start_upstream 0.15
  rm -f socket trace*
  if [[ $1 == launched ]]; then
    background env PYTHONPATH="$PYTHONS" loopscope record -o trace -- "${@:2}" 2>tracer.log
    TRACER=$PID
    eventually ask GET /docs
  else
    needs_root
    background env PYTHONPATH="$PYTHONS" "${@:2}"
    eventually ask GET /docs
    attach -p "$PID"
  fi
  ask_for_prices
  kill -TERM "$TRACER"
  wait "$TRACER" || true
  prices_are_the_finding
}

@test "FastAPI under uvicorn, on both loops, launched and attached" {
  needs_modules fastapi uvicorn uvloop requests
  for way in launched attached; do
    for loop in asyncio uvloop; do
      serve_shop $way "$PYTHON" -m uvicorn --loop $loop --uds socket --log-level error shop:app
    done
  done
  run -1 grep -a secret trace
}

@test "the workers of uvicorn and of gunicorn" {
  serve_shop launched /usr/bin/python3 -m uvicorn --workers 2 --uds socket --log-level error shop:app
  serve_shop attached /usr/bin/gunicorn --workers 2 --preload --worker-class uvicorn.workers.UvicornWorker \
    --bind unix:socket --log-level error shop:app
}

@test "a thousand recorded stalls under heavy allocation name only their own functions" {
  stalls=$(rounds 200 1000)
  OPTIONS=(--threshold 5ms)
  launched "$PYTHON" "$PYTHONS/churn.py" $((stalls + 20)) 2>/dev/null
  holds "(.stalls | length) >= $stalls"
  holds "[.stalls[] | {frames: (.stack // [])}] | all($GENUINE) and
    (map(select(any(.frames[]; .function // \"\" | startswith(\"outer\")))) | length) > $stalls / 2"
}
