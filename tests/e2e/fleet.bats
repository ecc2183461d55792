#!/usr/bin/env bats
# Real recordings, through the outputs that a fleet uses.
# shellcheck disable=SC2016
load trace

setup_file() { :; }
setup() {
  common_setup
  cat >server.js <<'JS'
const { pbkdf2 } = require('node:crypto');
const { existsSync } = require('node:fs');
// It sleeps, so that its cause is the same on a crowded machine.
function takeLock(ms) {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);
}
const timer = setInterval(() => {
  pbkdf2('a', 'b', 100, 32, 'sha256', () => {});
  if (existsSync('hang')) takeLock(1e6);
}, 20);
setTimeout(() => takeLock(300), 300);
if (process.argv[2]) setTimeout(() => clearInterval(timer), 1000);
JS
}

ask() { curl --noproxy '*' -fsS --data-urlencode "query=$1" "http://$PROMETHEUS/api/v1/query"; }
answers() { ask "$1" | holds '.data.result | length > 0'; }

@test "Prometheus scrapes a blocking server, the shipped alert fires and the dashboard has data" {
  background loopscope record -o app.trace --listen 0 --keep 1s -- "$NODE" server.js 2>log
  eventually grep -qE '127.0.0.1:[0-9]+' log
  cat >prometheus.yml <<YAML
global: { scrape_interval: 300ms, scrape_timeout: 300ms, evaluation_interval: 300ms }
rule_files: ['$ROOT/packaging/prometheus/alerts.yml']
scrape_configs: [{ job_name: loopscope, static_configs: [{ targets: ['$(grep -oEm1 '127.0.0.1:[0-9]+' log)'] }] }]
YAML
  background prometheus --config.file prometheus.yml --storage.tsdb.path data --web.listen-address 127.0.0.1:0 2>prometheus.log
  eventually grep -q 'Listening on' prometheus.log
  PROMETHEUS=$(grep -oPm1 'Listening on.*address=\K\S+' prometheus.log)
  PATIENCE=40 eventually answers 'count_over_time(loopscope_pool_wait_seconds_count[1m]) > 2'
  answers 'loopscope_stall_seconds_total{cause="wait", process="server.js"} > 0.28'
  run ! answers 'ALERTS{alertname="EventLoopBlocked"}'
  touch hang
  eventually answers 'ALERTS{alertname="EventLoopBlocked", alertstate="firing", loop="main"}'
  curl --noproxy '*' -fsS "http://$(grep -oEm1 '127.0.0.1:[0-9]+' log)/metrics" | promtool check metrics
  jq -r '.panels[].targets[].expr | sub(" > 0$"; "")' "$ROOT/packaging/grafana/dashboard.json" |
    sed 's/$instance/.*/; s/$__rate_interval/1m/' >queries
  while read -r query; do
    ask "$query" >/dev/null
    [[ $query == *target_cpu* || $query == *throttled* ]] || eventually answers "$query"
  done <queries
}

@test "a real recording reads the same through report, sql and both exports" {
  loopscope record -o app.trace -- "$NODE" server.js once
  run -3 loopscope report --fail-on stall:250ms app.trace
  [[ $output == *'1. wait in takeLock'*'server.js:5'*'crypto.pbkdf2'* ]]
  report_holds app.trace '([.loops[].ticks] | add) == $ticks and ([.pools[].work[].count] | add) == $work and $work > 0' \
    --argjson ticks "$(rows 'SELECT sum(iterations) FROM ticks')" --argjson work "$(rows 'SELECT count(*) FROM work')"
  loopscope export -f folded app.trace | grep -E '^wait;.*;takeLock '
  loopscope export -f perfetto app.trace |
    holds '.traceEvents | any(.name == "timers" and .dur > 280000) and any(.name == "crypto.pbkdf2") and any(.ph == "f")'
  loopscope report --html app.trace | grep takeLock >/dev/null
}

@test "--on-stall is given each stall as JSON" {
  loopscope record -o app.trace --on-stall 'cat >>stalls; echo >>stalls' -- "$NODE" server.js once
  holds -s 'any(.cause == "wait" and .culprit.function == "takeLock" and (.stack | length) > 3
    and (.command | contains("server.js")) and (.trace | endswith("app.trace")))' stalls
}

@test "--max-size bounds a loop at full speed, which is read meanwhile" {
  background loopscope record -o app.trace --max-size 4M -- "$NODE" -e \
    'const turn = () => { for (let i = Math.random() * 3000; i > 0; i--); setImmediate(turn); }; turn()'
  eventually loopscope report app.trace
  within_size_until_wrapped() {
    stat -c %s app.trace app.trace-wal | awk '{ sum += $1 } END { print sum }' >>sizes
    report_holds app.trace '.reach_ns > 1e9 and .damage == null'
  }
  PATIENCE=90 eventually within_size_until_wrapped
  (($(sort -n sizes | tail -1) <= 4400000))
  (($(rows 'SELECT count(*) FROM ticks') > 50000))
}

@test "SIGKILL costs at most the last half second" {
  background loopscope record -o app.trace -- "$NODE" server.js
  eventually loopscope report app.trace
  eventually report_holds app.trace '.duration_ns > 1e9'
  killed_ns=$(date +%s%N)
  kill -KILL "$PID"
  wait "$PID" || true
  report_holds app.trace '.complete == false and (.findings | any(.culprit.function == "takeLock"))'
  (($(rows "SELECT $killed_ns - started_realtime_ns - (SELECT max(end_ns) FROM ticks) FROM recording") < 500000000))
  [[ $(sqlite3 app.trace 'PRAGMA integrity_check') == ok ]]
}

@test "the systemd unit's commands name another user's culprit with its capabilities alone, and keep the last trace" {
  needs_root
  prepare_user
  unit=$ROOT/packaging/systemd/loopscope.service
  capabilities=$(sed -n 's/^AmbientCapabilities=//p' "$unit" | sed 's/CAP_/+/g; s/ /,/g' | tr '[:upper:]' '[:lower:]')
  sed -n 's/^ExecStart\(Pre\)\?=//p' "$unit" | sed '$s/$/ -d 1s/' >service
  touch hang
  RUNTIME=node MATCH='server[.]js$' LISTEN=0 MAX_SIZE=200M unshare --pid --fork --mount-proc --kill-child bash -ec '
    setpriv --reuid 1234 --regid 1234 --clear-groups "$0" server.js &
    until loopscope dump -p $! 2>/dev/null | grep -q takeLock; do ((SECONDS < 30)); done
    for _ in 1 2; do
      setpriv --reuid 65534 --regid 65534 --clear-groups --inh-caps "$1" --ambient-caps "$1" sh -e service
    done' "$NODE" "$capabilities"
  for folder in previous current; do
    report_holds $folder/flight.loopscope '.findings[0].culprit.function == "takeLock"'
  done
}
