#!/bin/bash
# The viewer's own CPU time and memory, in a real terminal of 300x80, on a day of 50 million ticks.
set -euo pipefail
scratch=$(mktemp -d)
trap 'screen kill-server 2>/dev/null; rm -rf "$scratch"' EXIT

screen() { LC_ALL=C.UTF-8 tmux -u -f /dev/null -S "$scratch/tmux" "$@"; }
cpu_us() { awk '{ print int($1 / 1000) }' "/proc/$pid/schedstat"; }
row() { printf '%s\t%s\t%s\n' "$@"; }
ms() { printf '%d.%d ms' $(($1 / 1000)) $(($1 % 1000 / 100)); }

await() {
  local deadline=$((SECONDS + 20))
  until "$@"; do
    ((SECONDS < deadline))
    sleep 0.002
  done
}
shows() { screen capture-pane -p | grep -- "$1" >/dev/null; }
rests_after() { (($(cpu_us) > $1)) && [[ $(<"/proc/$pid/wchan") == *poll* ]]; }

view() {
  pid=$(screen new-session -d -P -F '#{pane_pid}' -x 300 -y 80 "$BUILD/loopscope" view "$1")
  await shows 'q quit'
  await rests_after 0
}

press() {
  local before
  before=$(cpu_us)
  screen send-keys "$1"
  await rests_after "$before"
  took=$(($(cpu_us) - before))
}

# The first spreads its ticks over a day, and the second is a loop that never rests.
for duration in 24h 60s; do
  "$BUILD/tests/tools/synthetic-trace" --everything --ticks 50000000 --duration $duration --stalls 200 --work 200000 "$scratch/$duration"
  view "$scratch/$duration"
  row "viewer, 50M ticks in $duration: first frame" "$(ms "$(cpu_us)")" '100 ms'
  worst=0
  for _ in {1..36}; do
    for key in + H h L l; do
      press "$key"
      worst=$((took > worst ? took : worst))
    done
  done
  row "viewer, 50M ticks in $duration: slowest move or zoom" "$(ms $worst)" '16 ms'
  for key in 2 3 Enter 4 5 6 7; do press $key; done
  row "viewer, 50M ticks in $duration: memory" "$(awk '/VmHWM/ { printf "%.1f MB", $2 * 1024 / 1e6 }' "/proc/$pid/status")" '64 MB'
  rm "$scratch/$duration"
  screen new-session -d -s "after-$duration" \; kill-session -a -t "after-$duration"
done

screen new-session -d "$BUILD/tests/tools/synthetic-trace" --live --duration 30s "$scratch/live"
await test -s "$scratch/live-wal"
view "$scratch/live"
before=$(cpu_us)
sleep 5
row 'viewer, live: CPU per second' "$(ms $((($(cpu_us) - before) / 5)))" '-'
press Space
await shows paused
before=$(cpu_us)
sleep 5
row 'viewer, paused: CPU per second' "$(ms $((($(cpu_us) - before) / 5)))" '0 ms'

# The command prints the time from its loop, and the screen is read as fast as tmux allows.
screen new-session -d -x 100 -y 40 "$BUILD/loopscope" top --keep-output -- node -e "setInterval(() => console.log('now', Date.now()), 5)"
await shows ' now [0-9]'
worst=0
for ((end = SECONDS + 5; SECONDS < end; )); do
  now=$(date +%s%3N)
  behind=$((now - $(screen capture-pane -p | awk '$2 == "now" { last = $3 } END { print last }')))
  worst=$((behind > worst ? behind : worst))
done
row 'viewer, live: furthest behind the program' "$worst ms" '250 ms'
