#!/usr/bin/env bats
# shellcheck disable=SC2016
load trace

serve() {
  background synthetic-trace --live --listen "${LISTEN:-0}" "$@" live.trace 2>url
  eventually grep -q metrics url
  URL=$(<url)
}
scrape() { curl --noproxy '*' -gfsS "$URL"; }
scrape_shows() { scrape >scraped && grep -E -- "$1" scraped; }

@test "the metrics pass promtool, with hostile names, and are served on loopback" {
  serve --duration 20s --stalls 60 --everything
  [[ $URL == http://127.0.0.1:* ]]
  eventually scrape_shows '^loopscope_stalls_total.cause="crypto",process="[^"]+". [1-9]'
  eventually scrape_shows '^loopscope_process_heap_bytes.pid="4121",process="[^"]+". [1-9]'
  promtool check metrics <scraped
  is_plain_text scraped
  grep -F 'loop="主要\\t\"loop\""' scraped
  grep -Fx 'loopscope_stalls_total{cause="regex"} 0' scraped
  run ! grep 'of="backlog"' scraped
  grep -E '^loopscope_faults_total.cause="spinning",process="[^"]+". 0$' scraped
  # Counts are whole, and those of lag are the milliseconds that the loop has lived.
  run ! grep -E '_(bucket|count)\{.* [0-9]*[.e][0-9-]*$' scraped
  awk '/loop="main"/ && /lag_seconds_count/ && !ms { ms = $NF } /loop="main"/ && /(busy|idle)_seconds_total/ && !seen[substr($1, 1, 19)]++ { s += $NF }
    END { exit !(ms > 0 && (ms - s * 1000) ^ 2 < 1.1) }' scraped
  [[ $(curl --noproxy '*' -so /dev/null -w '%{http_code}' "${URL%metrics}other") == 404 ]]
  [[ $(curl --noproxy '*' -so /dev/null -w '%{http_code}' -d x "$URL") == 405 ]]
}

@test "no counter falls while old ticks are dropped" {
  serve --duration 20s --stalls 60 --keep 300ms
  eventually scrape_shows '^loopscope_pool_wait_seconds_count'
  while scrape >>series && ! grep -qE '^loopscope_recorded_seconds_total [3-9]' series; do :; done
  report_holds live.trace '.reach_ns > 2e9'
  awk '/^[a-z_]+_(total|bucket|sum|count)[{ ]/ { value = $NF; $NF = ""; if (value < last[$0]) exit 1; rises += value > last[$0]; last[$0] = value }
    END { if (rises < 500) exit 1 }' series
}

@test "series are bounded however many loops there are" {
  serve --loops 300
  eventually scrape_shows '^loopscope_loops 300'
  [[ $(grep -c '^loopscope_loop_ticks_total' scraped) == 256 ]]
}

@test "an address that is malformed or taken is refused" {
  LISTEN=' LocalHost:0 ' serve
  port=${URL##*:}
  refuses 1 'already in use' synthetic-trace --listen "${port%/*}" other.trace
  for address in '' http 70000 127.0.0.1 0:0 ::1:0 '[::1:0' -1; do
    refuses 1 'write a port such as' synthetic-trace --listen="$address" other.trace
  done
  [[ ! -e other.trace ]]
}

@test "the alert rules pass their own tests" {
  promtool test rules "$ROOT/packaging/prometheus/alerts.test.yml"
}

@test "the systemd unit is valid" {
  sed "s|=loopscope record|=$BUILD/loopscope record|" "$ROOT/packaging/systemd/loopscope.service" >loopscope.service
  run -0 systemd-analyze verify ./loopscope.service
  [[ $output != *loopscope.service* ]]
}
