#!/usr/bin/env bats
# shellcheck disable=SC2016
load trace

@test "the documented queries give rows, and in stock sqlite3 too unless they need blocks" {
  local count=0 stock=0 query
  synthetic-trace --everything --ticks 60000 --force app.trace
  while IFS= read -rd '' query; do
    [[ -n $(rows "$query") ]]
    count=$((count + 1))
    [[ ! $query =~ (FROM|JOIN)\ (ticks|phases|work|profile|vitals)\  ]] || continue
    [[ $(sqlite3 -readonly -json app.trace "$query" | jq length) == $(loopscope sql --json app.trace "$query" | jq length) ]]
    stock=$((stock + 1))
  done < <(blocks_of sql trace-format.md)
  ((count == 10 && stock == 4))
}

@test "every documented column exists" {
  local count=0 table columns
  while IFS='|' read -r _ table _ columns _; do
    loopscope sql app.trace "SELECT $(grep -oP '`\K\w+(?=`)' <<<"$columns" | paste -sd,) FROM $table LIMIT 1"
    count=$((count + 1))
  done < <(grep '^| `' "$ROOT/docs/trace-format.md")
  ((count == 22))
}

@test "ticks, phases, summaries and totals agree" {
  totals=$(rows 'SELECT id, ticks, busy_ns, idle_ns FROM loops')
  [[ $(rows 'SELECT loop, sum(iterations), sum(busy_ns), sum(wait_ns) FROM ticks GROUP BY 1') == "$totals" ]]
  [[ $(rows 'SELECT loop, sum(ticks), sum(busy_ns), sum(wait_ns) FROM summaries WHERE scale_ns = 1e10 GROUP BY 1') == "$totals" ]]
  [[ $(rows "SELECT sum(duration_ns) FROM phases WHERE phase = 'check'") == $(rows 'SELECT sum(check_ns) FROM ticks') ]]
  [[ $(rows 'SELECT kind, count(*), max(wait_ns) FROM work GROUP BY 1') == $(rows 'SELECT kind, count, max_wait_ns FROM work_kinds ORDER BY 1') ]]
  [[ $(rows 'SELECT count(poll_ns), count(handles), count(*) > 0 FROM ticks WHERE unphased_ns > 0') == 0,0,1 ]]
}

@test "the profile, its stacks, requests, parts, vitals and handles can be joined" {
  synthetic-trace --everything --ticks 6000 --force app.trace
  [[ $(rows 'SELECT abs(sum(weight_ns) - (SELECT sum(busy_ns) FROM loops)) < 3e7 FROM profile') == 1 ]]
  [[ $(rows "SELECT DISTINCT function, route FROM profile JOIN stack_frames USING (stack) JOIN requests ON id = request
    WHERE awaiting AND application") == listOrders,/shops/:shop/count ]]
  [[ $(rows 'SELECT count(DISTINCT stack) FROM stack_frames') == "$(rows 'SELECT count(*) FROM (SELECT stack FROM profile UNION SELECT stack FROM samples)')" ]]
  [[ $(rows "SELECT DISTINCT process_name, method, route, waiting, (SELECT sum(time_ns) FROM parts WHERE episode = id) = duration_ns
    FROM stalls WHERE cause = 'crypto'") == shop-api,POST,/login,31,1 ]]
  [[ $(rows 'SELECT heap_bytes, throttled_ns FROM vitals WHERE process = 1 AND time_ns BETWEEN 1e9 AND 2e9') == 35000000, ]]
  [[ $(rows "SELECT function, period_ns FROM handles WHERE loop = 1 AND kind = 'timer'") == expireKeys,1000000000 ]]
  query='SELECT count(*), total(weight_ns) FROM profile WHERE'
  [[ $(rows "$query time_ns < 1e9 OR time_ns > 50e9") == "$(rows "$query +time_ns < 1e9 OR +time_ns > 50e9")" ]]
}

@test "a condition that is pushed down gives the same rows as one that is not" {
  at=$(rows 'SELECT start_ns FROM ticks WHERE loop = 1 LIMIT 1 OFFSET 4096')
  for column in ticks.start_ns ticks.end_ns phases.tick_start_ns phases.end_ns work.started_ns pool_depths.end_ns; do
    for condition in "@ = $at" "@ <= $at" "@ >= $at" "@ > $at.5" '@ BETWEEN 2e9 AND 3e9' '@ < 1e9 OR @ > 50e9' \
      "@ IN (0, $at)" "@ < 'text'" '@ > -1e30' '@ < NULL'; do
      query="SELECT count(*), total($column) FROM ${column%.*} WHERE"
      [[ $(rows "$query ${condition//@/$column}") == $(rows "$query ${condition//@/+$column}") ]]
    done
  done
}

@test "a time range reads no block outside it" {
  sqlite3 app.trace "UPDATE blocks SET data = x'ff' WHERE start_ns > 30e9"
  run -0 loopscope sql app.trace 'SELECT count(*) FROM ticks WHERE start_ns < 10e9'
  run -1 loopscope sql app.trace 'SELECT count(*) FROM ticks'
  [[ $output == *'is damaged'* ]]
}

@test "formats, a query from a saved file, and refusals" {
  [[ $(loopscope sql app.trace "SELECT '名' AS name, NULL AS none, 12 AS n;") == $'name  none   n\n名          12' ]]
  printf '\xef\xbb\xbfSELECT 1.5 AS a, NULL AS b,\r\n x'"'0f'"' AS c, 1e999 AS d; -- note\r\n' |
    loopscope sql --json app.trace - | holds '. == [{a: 1.5, b: null, c: "0f", d: "Inf"}]'
  refuses 2 'no such table: tick; .*lists the tables' loopscope sql app.trace 'SELECT * FROM tick'
  refuses 2 'only be read' loopscope sql app.trace 'DELETE FROM episodes'
  refuses 2 'only be read' loopscope sql app.trace "VACUUM INTO 'copy'"
  refuses 2 'one statement' loopscope sql app.trace 'SELECT 1; SELECT 2'
  refuses 2 'table, csv or json' loopscope sql -f xml app.trace 'SELECT 1'
  cmp app.trace "$BATS_FILE_TMPDIR/app.trace"
}

@test "the Perfetto export has tracks, nested phases, counters and whole arrows" {
  loopscope export -f perfetto --from 30s --to 38s app.trace >app.json
  holds --argjson ticks "$(rows 'SELECT count(*) FROM ticks WHERE end_ns > 30e9 AND start_ns < 38e9')" '.traceEvents |
    (map(select(.name == "tick")) | length) == $ticks
    and (map(select(.name == "thread_name").args.name) | contains(["main", "main stalls", "WorkerThread", "worker 4"]))
    and any(.ph == "C" and .name == "pool queued" and .args.value >= 16)
    and any(.name == "stall: crypto" and .args.culprit == "hashPassword  /srv/auth.js:42")
    and (map(select(.cat == "work")) | group_by(.id) | length > 100 and all(map(.ph) == ["s", "t", "f"] and .[0].tid == 4121))
    and (map(select(.ph == "X" and .tid == 4121)) | map(if .name == "tick" then .dur else -.dur end) | add | fabs) < 0.01' app.json
}

@test "folded stacks hold every sample, outermost frame first" {
  loopscope export -f folded app.trace >stacks
  grep -E '^crypto;main /usr/bin/node;.*;hashPassword /srv/auth.js;pbkdf2Sync node:[a-z/0-9]+ [0-9]+$' stacks
  [[ $(awk '{ sum += $NF } END { print sum }' stacks) == $(rows 'SELECT sum(count) FROM samples') ]]
}

@test "a long export shows progress on a terminal" {
  screen new-session -d -x 80 -y 10 'loopscope export -f perfetto app.trace | { sleep 1; head -c 9000000 >/dev/null; sleep 60; }'
  eventually screen_shows '^ *[0-9]+%'
}
