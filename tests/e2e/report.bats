#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2154
load trace

@test "the text report leads with the worst finding, its line, advice and clock time" {
  run -0 loopscope report app.trace
  [[ ${lines[1]} == 'Recorded from 2027-01-02 03:04:05 UTC for 1m00s; exited with status 0.' ]]
  [[ ${lines[3]} == '1. crypto in hashPassword  /srv/auth.js:42' ]]
  [[ ${lines[4]} =~ '4 stalls in the poll phase'.*' at 03:04:' ]]
  [[ $output == *'Use crypto.pbkdf2'*'1,234 events were lost'*'counts of work are partial'* ]]
}

@test "the JSON report keeps its contract and agrees with the ticks" {
  report_holds app.trace '.complete and .started_at == "2027-01-02T03:04:05.678Z" and .lost_events == 1234
    and ([.loops[].ticks] | add) == 60000 and .loops[0].busy_ns == $busy
    and (.loops[0] | (.phase_ns | add) == .busy_ns and (.utilization - .busy_ns / (.busy_ns + .idle_ns) | fabs) < 1e-5)
    and (.loops[2] | .phases_estimated and ((.phase_ns | add) - .busy_ns | fabs) < 10)
    and (.stalls | length == 12 and . == sort_by(.start_ns) and .[0].stack[0].function == "pbkdf2Sync")
    and (.findings | . == sort_by(-.total_ns) and .[0].culprit.line == 42 and any(.cause == "pool-saturated" and .culprit == null))
    and (.pools[0] | .threads == 4 and .max_queued >= 16 and ([.work[].count] | add) == 3019)' \
    --argjson busy "$(rows 'SELECT sum(busy_ns) FROM ticks WHERE loop = 1')"
}

@test "a healthy trace says what was ruled out" {
  synthetic-trace --stalls 0 --work 0 --loops 1 well.trace
  report_holds well.trace '.findings == [] and .stalls == [] and .pools == []'
  run -0 loopscope report --fail-on stall well.trace
  [[ $(tr -s ' \n' ' ' <<<"$output") == *'No findings There was no stall of 50.0ms'*'Ruled out: a blocked loop'*'No threadpool work was seen'*downstream* ]]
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
  loopscope report --fail-on stall:5s --fail-on lag:5s,pool-wait:5s app.trace
  loopscope report --fail-on stall --to 2s app.trace
  refuses 2 'not a condition' loopscope report --fail-on slow:1s app.trace
  refuses 2 'needs a unit' loopscope report --fail-on stall:100 app.trace
}

@test "--fail-on does not pass a trace that cannot tell" {
  synthetic-trace --ticks 0 --stalls 0 --work 0 --loops 1 empty.trace
  run -1 loopscope report --fail-on stall:1s empty.trace
  [[ $output == *'nothing is ruled out'*'nothing to check' ]]
  run -1 loopscope report --fail-on stall:1ms --to 2s app.trace
  [[ $output == *'lower --threshold'* ]]
}

@test "--against shows what the fix removed" {
  synthetic-trace --stalls 1 --work 0 --loops 1 after.trace
  run -0 loopscope report --against app.trace after.trace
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

@test "Chromium shows the HTML report, which has no script and asks for nothing" {
  loopscope report --html app.trace >report.html
  # The page is framed beside a script that says what was laid out.
  cat >frame.html <<'PAGE'
<iframe src=report.html width=1200 onload="const page = contentDocument, all = (s) => [...page.querySelectorAll(s)];
document.body.textContent = 'SEEN' + JSON.stringify({
  active: all('script, img, link, iframe, object, [src], [href], [onerror]').length,
  titles: all('section h3').map((e) => e.textContent), timelines: all('svg').length,
  own: all('#finding-1 .own').filter((e) => e.offsetWidth > 500).map((e) => e.textContent),
  red: all('rect').filter((e) => getComputedStyle(e).fill == 'rgb(209, 36, 47)').length}) + 'SEEN'"></iframe>
PAGE
  HOME=$SCRATCH timeout 120 chromium --headless --no-sandbox --disable-gpu --disable-background-networking \
    --host-resolver-rules='MAP * ~NOTFOUND' --allow-file-access-from-files --dump-dom "file://$SCRATCH/frame.html" >dom 2>log 3>&-
  grep -oP 'SEEN\K{.*}(?=SEEN)' dom | holds '.active == 0 and .timelines == 3 and .red >= 12
    and .own == ["login  routes.js", "hashPassword  auth.js"] and (.titles[4] | contains("&lt;img src=x"))'
}

@test "a full standard output is an error" {
  refuses 1 'cannot write the output' bash -c 'loopscope report app.trace >/dev/full'
  refuses 1 'cannot write the output' bash -c 'loopscope export -f perfetto app.trace >/dev/full'
}

@test "the commands in the docs run" {
  cp app.trace app.loopscope
  cp app.trace before.loopscope
  for page in reports.md trace-format.md; do
    blocks_of sh $page | tr -d '\0' >commands
    grep -q loopscope commands
    bash -e commands >/dev/null
  done
}
