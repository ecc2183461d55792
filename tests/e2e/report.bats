#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2154
load trace

@test "the text report leads with the worst finding, its line, advice and clock time" {
  run -0 loopscope report app.trace
  [[ ${lines[1]} == 'Recorded from 2027-01-02 03:04:05 UTC for 1m00s; exited with status 0.' ]]
  [[ ${lines[3]} == '1. crypto in hashPassword  /srv/auth.js:42' ]]
  [[ ${lines[4]} == '   4 stalls in the poll phase, '*' in all.' ]]
  [[ $output == *'Use crypto.pbkdf2'*'Longest: '*' at 03:04:'*'1,234 events were lost'*'counts of work are partial'* ]]
}

@test "the JSON report keeps its contract and agrees with the ticks" {
  report_holds app.trace '.complete and .started_at == "2027-01-02T03:04:05.678Z" and .lost_events == 1234
    and ([.loops[].ticks] | add) == 60000 and .loops[0].busy_ns == $busy
    and (.loops[0] | (.phase_ns | add) == .busy_ns and (.utilization - .busy_ns / (.busy_ns + .idle_ns) | fabs) < 1e-5)
    and (.loops[2] | .phases_estimated and .phase_ns == null) and .gaps.stalls == "events were lost"
    and (.stalls | length == 12 and . == sort_by(.start_ns) and .[0].stack[0].function == "pbkdf2Sync")
    and (.findings | . == sort_by(-.total_ns) and .[0].culprit.line == 42 and any(.cause == "pool-saturated" and .culprit == null))
    and (.pools[0] | .threads == 4 and .max_queued >= 16 and ([.work[].count] | add) == 3019)' \
    --argjson busy "$(rows 'SELECT sum(busy_ns) FROM ticks WHERE loop = 1')"
}

@test "every report has the requests, parts, profile, vitals and handles" {
  synthetic-trace --everything all.trace
  report_holds all.trace '(.findings[0] | .requests == [{method: "POST", route: "/login", count, total_ns}]
      and .most_waiting == 31 and [.parts[].cause] == ["crypto", "gc"] and ([.parts[].share] | add) > 0.999)
    and .stalls[0].request == {method: "POST", route: "/login"}
    and (.loops[0].profile[0] | .function == "formatPrices" and .line == 9 and .total_ns > .self_ns)
    and any(.profile.functions[]; .function == "listOrders" and .awaiting)
    and ([.profile.requests[].total_ns] | add) == .profile.total_ns
    and ([.profile.packages[].total_ns] | add) == .profile.total_ns
    and (.processes[0] | .name == "shop-api" and .vitals.descriptor_limit.last == 1024)
    and any(.loops[0].held[]; .callback.function == "expireKeys") and [.loops[].estimated] == [false, false, true]'
  for option in '' --html; do
    run -0 loopscope report $option all.trace
    [[ $(tr -s ' \n' ' ' <<<"$output") == *'serving POST /login. Up to 31 connections waited.'*'12% garbage collection'*'Where the time went'*'formatPrices'*'awaiting sequelize'*'GET /prices'*'~'*'Vitals'*'4 connections to 10.0.0.7:5432, silent for 12.0s'*expireKeys* ]]
  done
}

@test "a healthy trace says what was ruled out" {
  synthetic-trace --stalls 0 --work 0 --loops 1 well.trace
  report_holds well.trace '.findings == [] and .stalls == [] and .pools == []'
  run -0 loopscope report --fail-on stall --to 59s well.trace
  [[ $(tr -s ' \n' ' ' <<<"$output") == *'No findings There was no stall of 50.0ms'*'Ruled out: a blocked loop'*'no work was seen'* ]]
  [[ $output != *downstream* ]]
}

@test "--from and --to take offsets and clock times" {
  loopscope report --json --from '20 S' --to=-10.1s app.trace >offsets.json
  TZ=CET-1 loopscope report --json --from 04:04:25.678 --to 2027-01-02T03:04:55.678Z app.trace >clock.json
  cmp offsets.json clock.json
  holds --argjson stalls "$(rows 'SELECT count(*) FROM stalls WHERE start_ns + duration_ns > 20e9 AND start_ns < 50e9')" \
    '(.loops[0] | .busy_ns + .idle_ns == 30e9) and (.stalls | length) == $stalls' clock.json
  refuses 2 "--from: '20' needs a unit" loopscope report --from 20 app.trace
  refuses 2 'no time in the recording, which runs from' loopscope report --from 17:00 app.trace
  refuses 2 'past the end' loopscope report --from 2h app.trace
  refuses 2 'later than' loopscope export -f folded --from 5s --to 4s app.trace
}

@test "--fail-on exits with 3 only when a limit is reached" {
  for condition in stall stall:100ms 'LAG: 0.1 s' lag-p99:10ms pool-wait:100ms stall:1h,pool-wait-p99:1ms; do
    run -3 --separate-stderr loopscope report --fail-on "$condition" app.trace
    [[ $output == *hashPassword* && $stderr == *' was met: '* ]]
  done
  loopscope report --fail-on stall:5s --fail-on lag:5s,pool-wait:5s --to 10s app.trace
  loopscope report --fail-on stall --to 2s app.trace
  refuses 2 'not a condition' loopscope report --fail-on slow:1s app.trace
  refuses 2 'needs a unit' loopscope report --fail-on stall:100 app.trace
}

@test "--fail-on does not pass a trace that cannot tell" {
  synthetic-trace --ticks 0 --stalls 0 --work 0 --loops 1 empty.trace
  run -1 loopscope report --fail-on stall:1s empty.trace
  [[ $output == *'nothing is ruled out'*'because no event loop was seen to turn' ]]
  run -1 loopscope report --fail-on stall:5s app.trace
  [[ $output == *'cannot tell whether stall:5.00s was met, because events were lost' ]]
  run -1 loopscope report --fail-on stall:1ms --to 2s app.trace
  [[ $output == *'lower --threshold'* ]]
}

@test "nothing is passed, ruled out or gone on a trace whose recorder died, or that lost its -wal" {
  synthetic-trace --unfinished --stalls 0 --work 0 --loops 1 dead.trace
  cp dead.trace copy.trace
  for trace in copy.trace dead.trace; do
    run -1 loopscope report --fail-on stall $trace
    [[ $output != *'Ruled out'* && $output == *'cannot tell whether stall was met, because '*'without its -wal'* ]]
    loopscope report --json --against app.trace $trace | holds '.findings | length == 5 and all(.change == "unknown")'
  done
}

@test "--against shows what the fix removed" {
  synthetic-trace --stalls 1 --work 0 --loops 1 after.trace
  run -0 loopscope report --against app.trace --to 59s after.trace
  grep -E 'stalls +12 +1 +-92%' <<<"$output"
  grep -E 'remains +4 for .* 1 for .*crypto in hashPassword' <<<"$output"
  grep -E 'gone +3 for .* none +json in readCart' <<<"$output"
  loopscope report --json --against after.trace app.trace |
    holds '.before.pool_wait_max_ns == null and .after.stalls == 12 and ([.findings[] | select(.change == "new")] | length) == 4'
}

@test "hostile names stay text in every output" {
  loopscope report app.trace >out.text
  loopscope report --json app.trace >out.json
  loopscope report --html app.trace >out.html
  loopscope report --against app.trace app.trace >out.against
  loopscope export -f folded app.trace >out.folded
  loopscope export -f perfetto app.trace >out.perfetto
  for format in table csv json; do loopscope sql -f $format app.trace 'SELECT * FROM stalls' >out.sql-$format; done
  for file in out.*; do
    is_plain_text "$file"
    grep -q 計算する "$file"
  done
  holds '.findings[-1].detail | startswith("\u001b[2J") and endswith("</script>\ufffd")' out.json
  [[ $(rows "SELECT '=1+1', -1, 'a\"b,c'") == $'"\'=1+1",-1,"a""b,c"' ]]
}

@test "Chromium shows the HTML report on a desk and a phone, with scripts and without" {
  synthetic-trace --everything all.trace
  loopscope report --html all.trace >report.html
  loopscope report --json all.trace >report.json
  cp "$ROOT/tests/tools/report-page.js" .
  cat >frame.html <<'PAGE'
<iframe src=report.html width=1200></iframe><iframe src=report.html width=390></iframe>
<iframe src=report.html width=390 sandbox=allow-same-origin></iframe><script src=report-page.js></script>
PAGE
  HOME=$SCRATCH timeout 120 chromium --headless --no-sandbox --disable-gpu --disable-background-networking \
    --host-resolver-rules='MAP * ~NOTFOUND' --allow-file-access-from-files --hide-scrollbars \
    --dump-dom "file://$SCRATCH/frame.html" >dom 2>log 3>&-
  grep -oP 'SEEN\K.*(?=SEEN)' dom | tee seen.json
  holds 'length == 3 and all(.[]; .foreign == 0 and .overflow == 0 and .cutLabels == 0 and .brokenFigures == 0
    and .smallestType >= 12 and .timelines == 3 and (.titles[4] | contains("&lt;img src=x"))
    and (.own | map(.[0:2])) == [["login", "routes.js:17"], ["hashPassword", "auth.js:42"]]
    and (.stack | contains("&gt; hashPassword  /srv/auth.js:42"))
    and (.marks | length == 14 and all(.cause == .leadsTo)))' seen.json
  holds '(.[0:2] | all(.zoom.before < 0.6 and .zoom.during > 0.99 and .zoom.after == .zoom.before and .copied == .stack))
    and (.[2] | .zoom.during == .zoom.before and .copied == null)' seen.json
  # Each clock label stands within a pixel or two of its time. The recording began at 03:04:05.678.
  holds --slurpfile report report.json 'all(.[].clock; length >= 2 and all(.[];
    (.text | split(":") | map(tonumber) | (.[1] - 4) * 60 + .[2] - 5.678) / ($report[0].duration_ns / 1e9) - .place | fabs < 0.004))' seen.json
}

@test "a full standard output is an error" {
  refuses 1 'cannot write the output' bash -c 'loopscope report app.trace >/dev/full'
  refuses 1 'cannot write the output' bash -c 'loopscope export -f perfetto app.trace >/dev/full'
}

@test "the commands in the docs run" {
  synthetic-trace --ticks 60000 --loops 1 app.loopscope
  cp app.trace before.loopscope
  for page in reports.md trace-format.md; do
    blocks_of sh $page | tr -d '\0' >commands
    grep -q loopscope commands
    bash -e commands >/dev/null
  done
}
