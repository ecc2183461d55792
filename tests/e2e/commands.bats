#!/usr/bin/env bats
# The recording commands as people use and misuse them.
# The helpers read and set variables, which shellcheck cannot follow.
# shellcheck disable=SC2030,SC2031,SC2034,SC2153
load record

# Usage: refuses STATUS REGEX COMMAND...   One line, that names the cause, and no file left.
refuses() {
  run "-$1" "${@:3}"
  [[ ${#lines[@]} == 1 && $output =~ $2 && $output == *'; '* ]] || { echo "$output"; return 1; }
  [[ ! -e trace ]]
}

@test "what cannot be traced gets one line and a remedy" {
  background sleep 60
  refuses 1 'no such process' loopscope record -o trace -p 4194303
  refuses 1 'no event loop' loopscope record -o trace -p "$PID"
  refuses 1 'no event loop' loopscope dump -p "$PID"
  refuses 1 'no such command' loopscope record -o trace -- no-such-command
  printf '#!/no/such/shell\n' >script && chmod +x script
  refuses 1 'interpreter' loopscope record -o trace -- ./script
  refuses 1 'terminal' loopscope top -o trace -- "$NODE" -e 0
  refuses 1 'not a.* trace' loopscope view script
  refuses 1 'no/folder' loopscope record -o no/folder/trace -- true
}

@test "wrong usage is status 2, and says what to type" {
  refuses 2 'nothing to record' loopscope record -o trace
  refuses 2 "after '--'" loopscope record -o trace node server.js
  refuses 2 "'abc' is not a pid" loopscope record -o trace -p abc
  refuses 2 'choose one' loopscope record -o trace -p 1 -- true
  refuses 2 '^loopscope: -d' loopscope record -o trace -d 30 -- true
  refuses 2 '--budget' loopscope record -o trace --budget lots -p 1
  refuses 2 '--source-maps' loopscope record -o trace --source-maps nowhere -- true
  refuses 2 "no 'ruby'" loopscope record -o trace --runtime 'Node, ruby'
  refuses 2 '--application' loopscope record -o trace --application '' -- true
  run -2 loopscope record -o trace --match '('
}

@test "a missing privilege is named" {
  needs_root
  prepare_user
  cp "$SCENES" .
  start ./scenes compute
  refuses 1 CAP_SYS_PTRACE "${AS_USER[@]}" loopscope record -o trace -p "$TARGET"
  rm facts.json
  start "${AS_USER[@]}" ./scenes compute
  refuses 1 'CAP_BPF and CAP_PERFMON' "${AS_USER[@]}" loopscope record -o trace -p "$TARGET"
  # shellcheck disable=SC2016
  refuses 1 'CONFIG_DEBUG_INFO_BTF' unshare --mount sh -c 'mount -t tmpfs none /sys/kernel/btf && mount -t tmpfs none /boot && exec loopscope record -o trace -p "$0"' "$TARGET"
}

@test "an existing file is replaced only with --force, and never for a command that cannot run" {
  echo precious >trace
  run -1 loopscope record -o trace -- touch ran
  [[ $output == *--force* && ! -e ran ]]
  run -1 loopscope record --force -o trace -- no-such-command
  [[ $(<trace) == precious ]]
  loopscope record --force -o trace -- "$NODE" -e 'setTimeout(() => {}, 1)'
  holds .complete
  [[ $(stat -c %a trace) == 600 && $(echo trace*) == trace ]]
}

@test "the command keeps its streams, its arguments and its exit status" {
  run -7 --separate-stderr loopscope record -o trace -- "$NODE" -e \
    'process.stdin.pipe(process.stdout); console.log(process.argv[1]); process.exitCode = 7' -- -d <<<'in'
  [[ $output == $'-d\nin' ]]
  holds '.ending == "exited with status 7" and .processes[0].exit_code == 7'
}

@test "durations and paths work as people type them, also from a folder with a space" {
  mkdir 'mes outils é'
  cp "$BUILD/loopscope" "$BUILD/libloopscope.so.0" 'mes outils é'
  touch go
  'mes outils é/loopscope' record -o 'ma trace é' -d '0.5 S' --threshold '500 MS' -- "$NODE" "$SCENES_JS" serve
  report_holds 'ma trace é' '.threshold_ns == 5e8 and .duration_ns >= 5e8 and .duration_ns < 2e9 and .loops[0].ticks > 0'
}

@test "the end of -d ends a launched command and all that it started, and leaves an attached one" {
  touch go
  loopscope record -o trace -d 1s -- sh -c "'$NODE' '$SCENES_JS' serve; true"
  run ! kill -0 "$(<ready)"
  holds '.complete and (.ending | test("SIGTERM"))'
  needs_root
  start "$NODE" "$SCENES_JS" serve
  loopscope record --force -o trace -d 300ms -p "$TARGET"
  kill -0 "$TARGET"
}

@test "Ctrl-C at a terminal reaches the command once, and leaves a complete trace" {
  echo "let count = 0; setInterval(() => {}, 10); console.log('serving');
    process.on('SIGINT', () => ++count === 1 && setTimeout(() => process.exit(40 + count), 200));" >polite.js
  screen new-session -d -x 100 -y 24 "bash --norc"
  screen send-keys "loopscope record -o trace -- '$NODE' polite.js; echo status \$?" Enter
  eventually screen_shows '^serving'
  screen send-keys C-c
  eventually screen_shows 'status 41'
  holds .complete
}

@test "top shows a launched Node live to an ordinary user, and leaves its last words, a sane terminal and no file" {
  prepare_user
  cp "$SCENES_JS" "$PROGRAMS/go.js" .
  touch go
  mkdir -m 777 temporary
  screen new-session -d -x 120 -y 36 "bash --norc"
  screen send-keys "stty -g >before; TMPDIR=temporary ${AS_USER[*]} loopscope top -- sh -c 'echo last words; exec $(node_for_user) scenes.js hang'; stty -g >after" Enter
  eventually screen_shows 'burn.*scenes.js'
  screen send-keys q
  eventually test -s after
  screen_shows '^last words'
  cmp before after
  run ! kill -0 "$(<ready)"
  rmdir temporary
}

@test "sudo top attaches to a running Node, keeps the trace for the user, and leaves the program running" {
  needs_root
  prepare_user
  start "$NODE" "$SCENES_JS" serve
  touch go
  screen new-session -d -x 120 -y 36 "SUDO_UID=65534 SUDO_GID=65534 loopscope top -o trace -p $TARGET; touch ended"
  eventually screen_shows 'live'
  kill -USR2 "$TARGET"
  eventually screen_shows 'burn.*scenes.js'
  screen send-keys C-c
  eventually test -e ended
  kill -0 "$TARGET"
  [[ $(stat -c %u trace) == 65534 && $(echo trace*) == trace ]]
  holds '.complete and .ending == "left running"'
}

@test "top with no target picks from the list" {
  needs_root
  touch go
  screen new-session -d -x 120 -y 36 \
    "unshare --pid --fork --mount-proc --kill-child sh -c '$NODE $SCENES_JS serve & until test -e ready; do sleep 0.05; done; loopscope top'"
  eventually screen_shows 'node [0-9.]+ .*scenes.js serve'
  screen send-keys Enter
  eventually screen_shows 'ticks/s'
}

@test "under sudo the command and the trace belong to the user who ran it" {
  needs_root
  prepare_user
  cp "$SCENES" .
  touch go
  SUDO_UID=65534 SUDO_GID=65534 loopscope record -o trace -- sh -c 'id -u >id; id -G >>id; exec ./scenes compute 100'
  [[ $(xargs <id) == '65534 65534' && $(stat -c %u:%g:%a trace) == 65534:65534:600 ]]
  finds cpu burn
}

@test "--on-stall gets each stall once, as JSON" {
  OPTIONS=(--on-stall 'cat >>stalls')
  launched "$NODE" "$SCENES_JS" phases
  [[ $(jq -r .phase stalls | xargs) == 'timers poll check' ]]
  rm stalls
  launched "$SCENES" compute 1500
  jq -se 'length == 1 and .[0].ongoing and .[0].culprit.function == "burn"' stalls
}

@test "a trace holds no environment, no output and no secret from a command line" {
  API_SECRET=hush-environment launched "$NODE" -e 'setTimeout(() => { console.log("hush-" + "output");
    require("child_process").execSync("sleep 0.3 # postgres://app:hush-" + "child@db/app"); }, 200)' -- --password hush-argument
  finds child-process '(anonymous)' 'sleep 0\.3 \*\*\*$'
  run ! grep -aE 'hush-(environment|output|child|argument)' trace
  OPTIONS=(--keep-arguments)
  launched "$NODE" -e 'setTimeout(() => {}, 1)' -- shop --password hush-argument
  holds '.processes[0].command | endswith(" shop --password ***")'
}

@test "make demo with no terminal prints a report with its stall and its full pool" {
  run -0 "$ROOT/demo/run" "$BUILD" </dev/null
  [[ $output == *'cpu in build_sales_report'* && $output == *'pool-saturated in resize_image'* ]]
}
