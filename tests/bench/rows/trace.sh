#!/usr/bin/env bash
# The trace's size, and the CPU time of writing, querying, reporting and exporting it.
set -euo pipefail
PATH=$(realpath "$BUILD"):$(realpath "$BUILD")/tests/tools:$PATH
programs=$(realpath "$(dirname "$0")/../../programs")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

row() { printf '%s\t%s\t%s\n' "$@"; }
calculate() { awk "BEGIN { printf \"%.${2:-1}f\", $1 }"; }
size() { stat -c %s "$1"; }
cpu_seconds() {
  local TIMEFORMAT='%3U %3S'
  { time "$@" >/dev/null; } 2>&1 | awk '{ print $1 + $2 + 0.0005 }'
}

synthetic-trace --ticks 5000000 --loops 1 --stalls 0 --work 0 --duration 10s fast
row 'writer, ticks a CPU second' "$(time-trace write fast copy) million" '2 million'
row 'trace, a tick at 500,000 a second' "$(calculate "$(size fast) / 5e6") bytes" '16 bytes'

synthetic-trace --ticks 3600 --loops 1 --stalls 0 --work 0 --duration 1h idle
row 'trace, an hour at a tick a second' "$(calculate "$(size idle) / 1e6" 2) MB" '1 MB'
seconds=$(cpu_seconds synthetic-trace --ticks 15360 --loops 256 --stalls 0 --work 0 --duration 1h many)
row 'trace, an hour of 256 loops at a tick a minute each' "$(calculate "$(size many) / 1e6" 2) MB" '-'
row 'writer, a commit of those 256 loops' "$(calculate "$seconds / 36000 * 1e6" 0) us" '-'

seconds=$(cpu_seconds synthetic-trace --ticks 5000000 --loops 256 --duration 10s busy)
row 'writer, ticks a CPU second over 256 busy loops, making them up included' "$(calculate "5 / $seconds") million" '2 million'

seconds=$(cpu_seconds synthetic-trace --ticks 1000 --loops 1 --stalls 0 --work 2000000 --duration 10s pool)
row 'writer, requests a CPU second' "$(calculate "2 / $seconds") million" '0.2 million'
row '300 pool columns at 200,000 requests a second, slowest zoom' "$(time-trace pool pool) ms" '16 ms'

synthetic-trace --ticks 50000000 --loops 1 --stalls 10000 --work 1000000 --duration 2h large
row 'trace, a tick at 7,000 a second, with work and stalls' "$(calculate "$(size large) / 5e7") bytes" '16 bytes'
row '300 loop columns of 50 million ticks, slowest zoom' "$(time-trace loop large) ms" '16 ms'
for form in '' --json --html; do
  seconds=$(cpu_seconds loopscope report ${form:+"$form"} large)
  row "report${form:+ $form} on 50 million ticks and 10,000 stalls" "$(calculate "$seconds * 1e3" 0) ms" '200 ms'
done
for figure in 'count(*)' 'sum(poll_ns)' 'max(lag_ns)'; do
  seconds=$(cpu_seconds loopscope sql large "SELECT $figure FROM ticks")
  row "sql, $figure over ticks" "$(calculate "50 / $seconds") million a second" '20 million'
done
seconds=$(cpu_seconds loopscope export -f perfetto --to 2m large)
bytes=$(loopscope export -f perfetto --to 2m large | wc -c)
row 'export -f perfetto' "$(calculate "$bytes / 1e6 / $seconds" 0) MB a second" '200 MB'

synthetic-trace --everything --ticks 3000000 --loops 1 --stalls 0 --work 0 --duration 2h sampled
samples=$(loopscope sql --csv sampled 'SELECT count(*) FROM profile' | tail -1)
row 'profile, summing an hour of samples' "$(calculate "$(time-trace profile sampled) * 360000 / $samples") ms" '50 ms'

# A real server under load. New stacks grow rarer with time, so scaling half a minute up errs on the high side.
node "$programs/express-server.js" &
server=$!
trap 'kill "$server"; rm -rf "$scratch"' EXIT
until [[ -s port ]]; do sleep 0.1; done
node -e 'const get = () => http.get(process.argv[1], (reply) => reply.resume().on("end", get)).on("error", () => {});
  for (let i = 0; i < 16; i++) get();
  setTimeout(process.exit, 31000)' "http://127.0.0.1:$(<port)/" &
loopscope record -d 30s -o served -p "$server" 2>/dev/null
wait $!
hourly='SELECT 360000.0 * (sum(length(data)) + (SELECT sum(length(data)) FROM calls)) / sum(count) FROM blocks WHERE series = 30'
frames=$(sqlite3 served "SELECT sum(pgsize) FROM dbstat WHERE name = 'frames'")
row "trace, an hour's profile of Express at 100 samples a second" "$(calculate "($(sqlite3 served "$hourly") + $frames) / 1e6") MB" '5 MB'
row "writer, a sample's stack" "$(time-trace stacks served copy) us" '5 us'
