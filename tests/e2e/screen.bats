# The viewer in a real terminal. UPDATE=1 rewrites the expected screens in tests/e2e/screens/.
load common

SCREENS=$BATS_TEST_DIRNAME/screens

setup() {
  common_setup
  "$BUILD/tests/tools/screen-trace" fixed.trace
  cat >auth.js <<'END'
const crypto = require('node:crypto');

function hashPassword(password, salt) {
  return crypto.pbkdf2Sync(password, salt, 600000, 64, 'sha512');
}
END
  chmod 644 auth.js
  touch -d 2026-01-01 auth.js
}

# Usage: start WIDTHxHEIGHT COMMAND. The shell stays, with what the command did to the terminal.
start() {
  screen new-session -d -x "${1%x*}" -y "${1#*x}" "PATH='$PATH' TZ=UTC PS1='$ ' HISTFILE= bash --norc" \; set status off
  screen resize-window -x "${1%x*}" -y "${1#*x}"
  press "stty -g >modes; $2; echo \"status \$?\"" Enter
}

view() {
  start "$1" "${2:-} loopscope view fixed.trace"
  shows 'q quit'
}

press() { screen send-keys -- "$@"; }
shows() { eventually screen_shows "$1"; }
same_as() { screen capture-pane -p | diff -u "$SCREENS/$1.txt" -; }
second_row_is_selected() { [[ $(screen capture-pane -p | sed -n 5p) == ▸* ]]; }
viewer_pid() { pgrep -x loopscope -P "$(screen display -p '#{pane_pid}')"; }
mouse() { screen send-keys -l "$(printf '\033[<%d;%d;%dM\033[<%d;%d;%dm' "$1" "$2" "$3" "$1" "$2" "$3")"; }

matches() {
  if [[ -n ${UPDATE:-} ]]; then
    sleep 0.5
    screen capture-pane -p >"$SCREENS/$1.txt"
  fi
  eventually same_as "$1"
}

terminal_is_sane() {
  [[ $(screen display -p '#{alternate_on} #{cursor_flag} #{mouse_any_flag}') == '0 1 0' ]]
  press 'stty -g | cmp - modes && echo "same" modes' Enter
  shows '^same modes'
}

# Every context switch, so that a wake-up too brief to be charged any time still counts.
wakeups() { awk '/ctxt_switches/ { total += $2 } END { print total }' "/proc/$1/status"; }
sleeps_soundly() {
  local before
  before=$(wakeups "$1")
  sleep 0.5
  (($(wakeups "$1") == before))
}

tour() {
  view "$1"
  matches "timeline-$1"
  press Enter && matches "stack-$1"
  press Tab && matches "loops-$1"
  press Tab && matches "stalls-$1"
  press Tab g 6.7s Enter && matches "pool-$1"
  press Tab && matches "output-$1"
  press Tab && matches "profile-$1"
  press Tab && matches "handles-$1"
  press 1 '?' && matches "help-$1"
}

@test "every view at 80x24" { tour 80x24; }
@test "every view at 160x48" { tour 160x48; }

@test "zooming in reaches single ticks with labelled phases" {
  view 100x30
  press g 2s Enter j j j z
  shows 'tick at 00:02.000'
  shows 'busy .*poll 333us.*timers 300us'
  press .
  shows 'tick at 00:02.002'
  press , ,
  shows 'tick at 00:01.998'
}

@test "a short stall survives zooming out, and n and N visit each in turn" {
  view 80x24
  press - - - Home
  shows '1.00s/col'
  shows 'stalls  . !  !    !|stalls +.!'
  press n && shows 'stall at 00:01.500'
  press n && shows 'pid 4161 main \(41/64\)'
  press N && shows 'loadUser  users.js:9'
}

@test "a piece of work shows its whole way" {
  view 100x30
  press 4 g 7.2s Enter Enter z
  shows 'crypto.pbkdf2  waited 1.00s  ran 500ms  awaited its callback 1.00ms'
  shows 'its way .*queued.*running.*◆'
}

@test "goes to a clock time, with the output in step, and explains a bad one" {
  view 80x24
  press g 15:04:04.1 Enter c 5
  shows '▸15:04:04.000  GET /login/16'
  press j j Enter
  shows 'stall at 00:04.000'
  press g teatime Enter
  shows 'teatime'
  shows 'q quit'
}

@test "tables sort and search" {
  view 100x30
  press 3 '>' '>'
  shows '▸[0-9] +150ms +2 '
  press / POOL Enter
  shows 'Raise UV_THREADPOOL_SIZE'
  press / absent Enter
  shows "Nothing here matches 'absent'"
  press 2 / 作業 Enter Enter
  shows 'node 作業.js  pid 4161'
}

@test "the profile narrows to a request, a phase, a function and a stretch" {
  view 120x36
  press 6
  shows '~3.74s busy, from 374 samples'
  press w Down Enter
  shows 'POST /login, .*~1.00s busy'
  shows '▸ +85% +850ms .*hashPassword +auth.js:4 +pbkdf2Sync'
  press Escape
  shows '▸ +59% .*listOrders|▸ +23% .*hashPassword'
  press w w w End Enter
  shows 'timers phase, '
  shows '▸ +100% .*expireKeys'
  press Escape
  shows '~3.74s busy'
  press / login Enter Enter
  shows 'flame graph of login, ~1.00s'
  shows '▏hashPassword 85%'
  press Escape
  shows 'flame graph ─'
  press g 9s Enter m Right
  shows '00:09.0 to 00:09.4: ~160ms busy, from only 16 samples'
  press ']'
  shows 'No samples here'
}

@test "what was only watched is marked as estimated, and vitals have lanes" {
  view 120x48
  shows 'heap .* 64.0 MB'
  shows 'gc .* 9%'
  press N
  shows '~700ms in poll'
  shows 'tracing +.*▒ watched ▒'
  shows 'busy ~.*lag p99 ~'
  shows '25% watched'
}

@test "with no finding, stalls are ruled out only as far as the trace saw" {
  "$BUILD/tests/tools/synthetic-trace" --ticks 500 --stalls 0 --work 0 --loops 1 --duration 2s --force fixed.trace
  sqlite3 fixed.trace 'UPDATE threads SET end_ns = (SELECT max(end_ns) FROM blocks)'
  view 120x30
  press 3
  shows 'No finding: no loop was busy for 50.0ms'
  sqlite3 fixed.trace 'UPDATE recording SET lost_events = 1'
  press 1 3
  shows 'a stall cannot be ruled out, because events were lost'
}

@test "the mouse chooses tabs, places the cursor and zooms" {
  view 80x24 TERM=xterm-256color
  mouse 0 26 3 && shows 'CAUSE'
  mouse 0 5 3 && shows '200ms/col'
  mouse 0 20 9 && shows 'stall at 00:01.500'
  mouse 64 20 9 && shows '100ms/col'
  mouse 65 20 9 && shows '200ms/col'
}

@test "names stay text" {
  view 100x30
  press N Enter
  shows '検証\\x1b\]0;owned\\x07\\x1b\[2J'
  shows 'regex \(/\(a\+\)\+�\[31m/\)'
  [[ $(screen display -p '#{pane_title}') != owned ]]
}

@test "a source file that is a pipe, or private, is not read" {
  rm auth.js && mkfifo auth.js
  view 120x30
  press Enter
  shows 'Not shown: it is empty, or not an ordinary file'
  needs_root
  echo secret >users.js && chmod 600 users.js
  press N N
  shows 'Not shown: root is not shown private files'
}

@test "without UTF-8 and colour it is plain ASCII, and still marks stalls and losses" {
  view 80x24 'LC_ALL=C NO_COLOR=1'
  matches timeline-ascii
  run ! grep -P '\e\[[0-9;]*3[0-8]|[^\x00-\x7f]' <(screen capture-pane -e -p)
}

@test "saves a copy, and never over a file" {
  view 80x24
  press s C-u 'a cöpy.trace' Enter
  shows 'Saved a cöpy.trace'
  [[ $(sqlite3 'a cöpy.trace' 'PRAGMA integrity_check') == ok ]]
  press s C-u auth.js Enter
  shows 'Not saved: auth.js exists'
  grep -q hashPassword auth.js
}

@test "follows a resize, also one made during Ctrl-Z" {
  view 100x30
  screen resize-window -x 20 -y 5
  shows 'too'
  screen resize-window -x 160 -y 48
  eventually same_as timeline-160x48
  press C-z
  shows 'Stopped'
  terminal_is_sane
  screen resize-window -x 80 -y 24
  press fg Enter
  eventually same_as timeline-80x24
}

@test "the terminal is restored however it ends" {
  local ending
  ulimit -c 0
  # The crashes here are sent on purpose, and are no sanitizer's findings.
  unset ASAN_OPTIONS
  for ending in q C-c TERM HUP INT SEGV ABRT; do
    view 80x24
    case $ending in
      q | C-c) press "$ending" ;;
      *) kill "-$ending" "$(viewer_pid)" ;;
    esac
    if [[ $ending == SEGV || $ending == ABRT ]]; then shows '^status [1-9]'; else shows '^status 0'; fi
    terminal_is_sane
    screen new-session -d -s "after-$ending" \; kill-session -a -t "after-$ending"
  done
}

@test "sleeps on a finished trace" {
  view 80x24
  eventually sleeps_soundly "$(viewer_pid)"
}

@test "a growing trace is followed, sleeps while paused, and is incomplete once its recorder is killed" {
  background "$BUILD/tests/tools/synthetic-trace" --everything --live --duration 120s --keep 2s live.trace
  eventually loopscope report live.trace
  start 100x30 'loopscope view live.trace'
  shows '● live'
  shows 'reaches back [0-9.]+s'
  press 6
  shows 'formatPrices'
  press Space
  shows '○ paused'
  eventually sleeps_soundly "$(viewer_pid)"
  press Space
  shows '● live'
  kill -KILL "$PID"
  shows '× incomplete'
  shows 'the recorder stopped without finishing'
}

@test "forged figures in a trace break nothing" {
  local table value seed=0 changes
  for table in recording processes threads loop_totals loop_summaries pools work_kinds episodes samples parts requests calls handle_groups frames stretches annotations output; do
    for value in 9223372036854775807 -9223372036854775807 2147483647 NULL; do
      seed=$((seed + 1))
      # A different third of the columns each time, so that the rows are still found.
      changes=$(sqlite3 fixed.trace "SELECT group_concat('\"' || name || '\" = $value') FROM pragma_table_info('$table')
        WHERE pk = 0 AND cid % 3 = $seed % 3")
      [[ -n $changes ]] || continue
      cp fixed.trace forged.trace
      sqlite3 forged.trace "UPDATE OR IGNORE $table SET $changes"
      run "$BUILD/tests/tools/screen-player" forged.trace "$seed" 100
      ((status == 0)) || [[ $status == 1 && ${#lines[@]} == 1 && $output == *forged.trace* ]]
    done
  done
}

@test "bad input gets one line" {
  run -1 loopscope view fixed.trace
  [[ ${#lines[@]} == 1 && $output == *'is not a terminal'*'loopscope report'* ]]
  run -1 loopscope view auth.js
  [[ ${#lines[@]} == 1 && $output == *auth.js* ]]
  run -2 loopscope view
  start 200x24 'TERM=dumb loopscope view fixed.trace'
  shows "'dumb' is unknown or cannot move the cursor"
}

@test "seeded random keys, clicks and sizes" {
  local seed
  for seed in 1 2 3; do LC_ALL=C.UTF-8 "$BUILD/tests/tools/screen-player" fixed.trace "$seed" 1000; done
  LC_ALL=C "$BUILD/tests/tools/screen-player" fixed.trace 4 500
}

@test "seeded random keys and resizes in a terminal" {
  local keys=(Tab BTab Enter Up Down Left Right PageUp PageDown Home End + + - n N z a . ',' '[' ']' '<' '>' w f t c m u '?' C-l Space)
  view 80x24
  RANDOM=5
  for _ in {1..60}; do
    screen resize-window -x $((RANDOM % 290 + 10)) -y $((RANDOM % 77 + 3))
    for _ in {1..4}; do press "${keys[RANDOM % ${#keys[@]}]}"; done
  done
  screen resize-window -x 80 -y 24
  press 1 q
  shows '^status 0'
}

@test "top shows a stall's culprit while it lasts, the output, and how the command ended" {
  cat >server.js <<'END'
const fs = require('node:fs');
function waitForRelease() {
  while (!fs.existsSync('release')) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 50);
}
const timer = setInterval(() => {
  if (!fs.existsSync('hang')) return;
  clearInterval(timer);
  waitForRelease();
  process.exitCode = 7;
}, 5);
console.log('\x1b[32mready\x1b[0m to serve');
END
  start 120x36 "loopscope top -- '$NODE' server.js"
  shows '● live'
  shows 'no stall|latest stall'
  shows '^ [0-9:.]+  ready to serve'
  shows 'reaches back to the start'
  touch hang
  shows 'ongoing stall'
  shows 's\+ in timers'
  shows 'waitForRelease  server.js:3'
  press Enter
  shows '▸ +3 +while'
  press 1 s C-u copy.loopscope Enter
  shows 'Saved copy.loopscope'
  touch release
  shows '■ ended'
  shows 'exited with status 7'
  press q
  shows '^status 0'
  terminal_is_sane
  report_holds copy.loopscope 'any(.stalls[]; .culprit.function == "waitForRelease")'
  run ! grep -q 'to serve' copy.loopscope
}

@test "top with no target picks one from a list" {
  needs_root
  echo "process.title = process.argv[2]; setInterval(() => {}, 5); require('node:fs').writeFileSync(process.title, '')" >idle.js
  cat >both.sh <<END
'$NODE' idle.js first-server &
'$NODE' idle.js second-server &
until [ -e first-server ] && [ -e second-server ]; do sleep 0.05; done
loopscope top
END
  start 120x30 'unshare --pid --fork --kill-child --mount-proc sh both.sh'
  shows 'Choose a process'
  press Down
  eventually second_row_is_selected
  local name
  name=$(screen_shows '▸' | grep -oE '(first|second)-server')
  press Enter
  shows "loopscope  $name.*● live"
  press q
  shows '^status 0'
}
