#!/usr/bin/env bats
# shellcheck disable=SC2016
load learn

# Usage: steps_of FILE [OPTION...] <SCRIPT
steps_of() {
  cat >"$1"
  loopscope learn --json "${@:2}" "$1" >show.json </dev/null
}

write_quiz() {
  cat >quiz.js <<'END'
setTimeout(function late() { console.log('from late'); }, 30);
setImmediate(function soon() { console.log('from soon'); });
process.nextTick(function first() { console.log('from first'); });
console.log('</script><img src=x onerror=alert(1)>\x1b[2J');
END
}

@test "random scripts are stepped in Node's own order, queues and phases, each step from the head of its queue" {
  node "$ROOT/tests/tools/random-scripts.js" 0 "$(rounds 12 200)"
}

@test "each quiz gets the answers that its first lines give" {
  node "$ROOT/tests/tools/quizzes.js" "$PROGRAMS"/quizzes/*
}

@test "a step names its callback, its lines and the line that scheduled it" {
  steps_of 'my café.js' < <(printf '\xef\xbb\xbf%s\r\n' 'function work() {' && printf '%s\r\n' '  console.log(1);' '}' \
    'const cleared = setTimeout(function never() {}, 5000);' 'setImmediate(work);' \
    "setImmediate(() => { clearTimeout(cleared); console.log('nameless'); });")
  holds '$steps | map(.name) == ["main script", "work", "'\''nameless'\''", "exit"]'
  holds 'step("work") | .code.line == 1 and .code.last_line == 3 and .scheduled.line == 5 and .output == "1\n"'
  holds '$steps | map(.waiting.timers.count) == [1, 1, 0, 0]'
  holds '$steps[0].waiting.timers.first[0].name == "never (5000 ms)" and .title == "my café.js"'
}

@test "the preload shows nothing of itself" {
  cat >mirror.js <<'END'
const { then } = Promise.prototype;
console.log(process.execArgv, Object.keys(require.cache), process.argv.slice(2), then.name, then.length);
console.log(Promise.resolve(1), (async () => {})(), Object.keys(process.stdout), Error.stackTraceLimit);
setTimeout(function timer() { console.log(new Error('here').stack); });
END
  node mirror.js a --b >plain
  loopscope learn --json mirror.js -- a --b | jq -j '.runs[0].steps[].output' | diff plain -
}

@test "a script that throws shows its error as the last step" {
  steps_of throws.mjs <<<$'setTimeout(function boom() {\n  null.x;\n});\nsetTimeout(function never() {}, 5000);'
  holds '$steps | map(.name) == ["main script", "boom", "error"]'
  holds '$steps[-1] | (.why | test("TypeError: Cannot read")) and .code.line == 2 and (.output | test("null.x"))'
  steps_of syntax.js <<<$'\nconsole.log(;'
  holds '$steps[-1] | .queue == "error" and (.why | test("SyntaxError")) and .code.line == 2'
  steps_of rejects.js <<<'Promise.reject(new RangeError("no"));'
  holds '$steps[-1].why | test("RangeError: no")'
}

@test "an error that is caught, an exit and a silent script end as they do" {
  steps_of caught.js <<<'process.on("uncaughtException", () => {}); setImmediate(() => { throw 1; }); setImmediate(function after() {});'
  holds '$steps[-2:] | map(.name) == ["after", "exit"]'
  steps_of exits.js <<<'setTimeout(() => {}, 5000); process.exit(4);'
  holds '$steps[-1].why | test("process.exit .* status 4")'
  steps_of empty.js </dev/null
  holds '$steps | map(.name) == ["main script", "exit"]'
}

@test "a script that never ends is stopped at a stated limit and shown so far" {
  steps_of spin.js -d 1s <<<'setImmediate(function spin() { console.log("in"); for (;;); });'
  holds '(step("spin") | .phase == "check" and .output == "in\n") and ($steps[-1].why | test("limit of 1.*s"))'
  steps_of chain.js <<<'(function again() { process.nextTick(again); })();'
  holds '($steps | length) == 2001 and ($steps[-1].why | test("limit of 2,000 callbacks"))'
  steps_of promises.js -d 60s <<<'for (;;) Promise.resolve();'
  holds '$steps[-1].why | test("limit of 50,000 promises")'
  steps_of noisy.js <<<'for (;;) console.log("x".repeat(999));'
  holds '$steps[-1].why | test("of output")'
}

@test "a script that ignores SIGTERM, and its child, do not outlive the limit" {
  steps_of stubborn.js -d 1s <<'END'
const child = require('child_process').spawn('sh', ['-c', 'trap "" TERM; exec sleep 60'], { detached: true });
process.on('SIGTERM', () => {});
console.log(process.pid, child.pid);
for (;;);
END
  read -r script child < <(jq -r '.runs[0].steps[0].output' show.json)
  [[ $child && ! -e /proc/$script && ! -e /proc/$child ]]
}

@test "the commands of the classroom's page run" {
  write_quiz
  mv quiz.js script.js
  echo 'require("http").createServer((_, reply) => reply.end("hi")).listen(0)' >server.js
  run -0 bash -ec "$(grep -E '^loopscope (learn --|sql)' "$ROOT/docs/classroom.md")"
  [[ $output == *"client: hi"* && $output == *"soon "*"check"* && -s order.txt && -s steps.html ]]
  local lesson lessons
  lessons=$(grep -oP '`learn (--predict )?\K[a-z]+(?=`)' "$ROOT/docs/classroom.md")
  for lesson in $lessons; do
    loopscope learn --list | grep -w "$lesson"
  done
}

@test "--client drives a server, which is then stopped" {
  steps_of server.js --client 'curl -s "127.0.0.1:$PORT/tea"' <<'END'
require('http').createServer(function handle(request, reply) {
  reply.end(`no ${request.url}`);
}).listen(0, '127.0.0.1');
END
  holds 'step("handle") | .queue == "I/O" and .phase == "poll" and .code.line == 1'
  holds '$steps[-1] | .queue == "served" and .output == "client: no /tea\n"'
  loopscope learn --json --client 'yes | head -c 50M; exit 3' server.js >show.json
  holds '$steps[-1].output | length < 200000 and endswith("client: (exited with status 3)\n")'
  steps_of no-server.js --client 'touch ran' <<<'console.log(1)'
  holds '$steps[-1].output | test("never started")'
  [[ ! -e ran ]]
}

@test "--print writes a handout in which output stays text" {
  write_quiz
  run -0 loopscope learn --print quiz.js
  [[ $output == *"2. first, line 3, scheduled on line 3"*"From the nextTick queue"*"> from first"* ]]
  [[ $output == *"waiting in timers     late (30 ms)"* && $output == *'\x1b[2J'* && $output != *$'\e'* ]]
}

@test "the stepper goes forward and back, predicts and plays, from a kept trace with no Node" {
  write_quiz
  loopscope learn --print -o quiz.loopscope quiz.js >/dev/null
  rm quiz.js
  screen new-session -d -x 80 -y 24 "PATH=/nowhere $BUILD/loopscope view quiz.loopscope"
  eventually screen_shows 'step 1 of 5'
  screen_shows 'nextTick +\[first\]'
  screen_shows 'pending .* idle .* prepare .* poll .* check .* closing'
  screen send-keys Right
  eventually screen_shows 'first: The call stack is empty'
  screen_shows 'it ran for [0-9.]+[um]s'
  screen_shows '3●┃ process.nextTick'
  screen send-keys Left p
  eventually screen_shows 'What runs next'
  screen send-keys 2
  eventually screen_shows 'Not that one. You picked \[(late|soon).*\], and it was \[first\]'
  screen send-keys Left Right 1
  eventually screen_shows '1 of 2 right'
  screen send-keys Right 0
  eventually screen_shows 'You picked \[none of these\], and it was'
  screen send-keys End Left Right 0
  eventually screen_shows 'Right! You picked \[none of these\]'
  screen send-keys p Home + + + + Space
  eventually screen_shows '2 of 4 right .*step 5 of 5'
  screen_shows 'from late'
}

@test "a lesson opens on its question and ends on its answer" {
  screen new-session -d -x 80 -y 24 "loopscope learn starvation"
  eventually screen_shows 'Does it'
  screen send-keys Tab
  eventually screen_shows 'Cut up with nextTick .*step 1 of'
  screen send-keys Tab Tab
  eventually screen_shows 'With nextTick, [0-9]+ slices'
  [[ $(screen capture-pane -p | grep -c '^ loop .*▆') == 2 ]]
}

@test "the handout works in Chromium, offline, on a desktop and on a phone" {
  write_quiz
  cat >>quiz.js <<'END'
// Question: What comes first?
// Answer: The script's own line.
require('fs').promises.stat('.').then(function counted() {});
END
  loopscope learn --html quiz.js >quiz.html
  loopscope learn --html timers >lesson.html
  run -1 grep -E '(src|href)="|https?://' quiz.html
  HOME=$SCRATCH node "$ROOT/tests/tools/handout.js" quiz.html lesson.html
}

@test "the stepper goes into a callback line by line, and hides Node's housekeeping" {
  printf '%s\n' 'async function load() {' "  await require('fs').promises.stat('.');" "  console.log('loaded');" '}' \
    'load();' >load.js
  screen new-session -d -x 80 -y 24 "loopscope learn load.js"
  eventually screen_shows 'step 1 of 4'
  screen send-keys i Right
  eventually screen_shows 'main script calls load'
  screen_shows '2 ▶ +await'
  [[ $(screen capture-pane -p | grep -oE '│ (load|main script) +:[0-9]' | tr -s ' ' | paste -sd,) == '│ load :2,│ main script :5' ]]
  screen send-keys Right
  eventually screen_shows 'load must wait on line 2'
  screen send-keys o Right
  eventually screen_shows "stat \(Node's own\): Pool worker"
  screen send-keys n
  eventually screen_shows 'I/O +\[load resumes\]'
  screen send-keys Right
  eventually screen_shows "load resumes: \(After 1 of Node's own steps"
}

@test "a script's own question opens it, its answer closes it, and e edits it" {
  printf '%s\r\n' '// question: Which is first?' '/* Answer: It is' ' * the early bird. */' 'console.log("one");' >'my quiz.js'
  screen new-session -d -x 80 -y 24 "EDITOR='sed -i s/one/two/' loopscope learn 'my quiz.js'"
  eventually screen_shows '^ +Which is first\?'
  screen send-keys Right
  eventually screen_shows '│one'
  run ! screen_shows 'early bird'
  screen send-keys Tab
  eventually screen_shows 'It is the early bird\.'
  screen send-keys e
  eventually screen_shows '^ +Which is first\?'
  screen send-keys Right
  eventually screen_shows '│two'
}

@test "a script that reads its input shows its prompt" {
  echo 'const input = require("readline").createInterface(process.stdin, process.stdout);
    input.question("Name? ", (name) => { console.log("Hello", name); input.close(); });' >asks.js
  echo 'console.log("Age?"); console.log("Read", require("fs").readSync(0, Buffer.alloc(9)));' >blocks.js
  screen new-session -d -x 80 -y 24 "loopscope learn -d 1m asks.js; loopscope learn -d 1m blocks.js"
  eventually screen_shows '^Name\?'
  screen send-keys Ann Enter
  eventually screen_shows 'step 1 of'
  screen send-keys End
  eventually screen_shows '│Name\? Hello Ann'
  screen send-keys q
  eventually screen_shows '^Age\?'
  screen send-keys 42 Enter
  eventually screen_shows '│Read 3'
}

@test "learn alone opens a picker, and a lesson's script can be edited" {
  screen new-session -d -x 80 -y 24 "EDITOR='sed -i s/end.of/edited/' loopscope learn"
  eventually screen_shows 'Choose a lesson'
  screen send-keys Enter
  eventually screen_shows 'Lesson 1\.'
  screen send-keys e
  eventually screen_shows '│edited script'
}

@test "t shows the blocked shop live in top, and q comes back to the lesson" {
  screen new-session -d -x 80 -y 24 "loopscope learn top"
  eventually screen_shows 'Lesson 15\.'
  screen send-keys t
  eventually screen_shows 'isPlain'
  screen send-keys q
  eventually screen_shows 'Lesson 15\.'
}

@test "steps that were kept before they had a call stack still open" {
  write_quiz
  loopscope learn --print -o quiz.loopscope quiz.js >/dev/null
  sqlite3 quiz.loopscope "DROP TABLE step_moments; $(printf 'ALTER TABLE steps DROP %s;' triggered_by detail housekeeping handle due_ms)"
  loopscope learn --json quiz.loopscope >show.json
  holds '($steps | length) == 5 and (step("first") | .moments == [] and .output == "from first\n" and .scheduled.line == 3)'
}

@test "without Node it says how to get it, and the lessons in C still run" {
  touch script.js
  run -1 env PATH=/nowhere "$BUILD/loopscope" learn --print script.js
  [[ $output == *"apt install nodejs"* ]]
  run -1 env PATH=/nowhere "$BUILD/loopscope" learn --print order
  [[ $output == *"apt install nodejs"* ]]
  run -0 env PATH=/nowhere "$BUILD/loopscope" learn --print primes
  [[ $output == *"uv_queue_work gave"*"were left out"* ]]
}

# bats test_tags=any-node
@test "under sudo the script and its client run as the user" {
  needs_root
  prepare_user
  echo 'require("net").createServer().listen(0, "127.0.0.1", () => console.log(process.getuid()))' >id.js
  SUDO_UID=65534 SUDO_GID=65534 loopscope learn --json --client 'id -u' -o id.trace id.js >show.json
  holds '[$steps[].output] | add == "65534\nclient: 65534\n"'
  [[ $(stat -c %u id.trace) == 65534 ]]
  SUDO_UID=65534 SUDO_GID=65534 loopscope learn --print order
}

@test "wrong usage gets one line, and an existing trace is not lost" {
  write_quiz
  local arguments
  for arguments in 'no-such-lesson' '99' '.' '--html quiz.js' 'order --client true' '-d soon quiz.js' '--play 0 quiz.js'; do
    # shellcheck disable=SC2086
    run -2 loopscope learn --print $arguments
    ((${#lines[@]} == 1))
  done
  run ! loopscope learn quiz.js
  [[ $output == *--print* ]]
  echo precious >kept.loopscope
  run ! loopscope learn --print -o kept.loopscope quiz.js
  [[ $(<kept.loopscope) == precious && $output == *--force* ]]
}

@test "steps that were tampered with are shown as far as they make sense" {
  write_quiz
  loopscope learn --print -o quiz.loopscope quiz.js >/dev/null
  sqlite3 quiz.loopscope "UPDATE steps SET source = 7 - id, line = 1 << (id * 12), last_line = -4, site_line = 9999,
    queued_ns = 1 << 62, delay_ms = 1 << 59, end_ns = NULL, loop = id, name = x'1bff', queue = 'what' WHERE id <> 2;
    UPDATE step_moments SET source = id % 3, line = 1 << (id * 5), time_ns = time_ns * (id % 4), output_bytes = id * id - 9,
    stack = iif(id % 2, x'0a0aff', stack); UPDATE step_sources SET text = NULL"
  loopscope learn --json quiz.loopscope >show.json
  holds '$steps | length == 5'
  screen new-session -d -x 30 -y 8 "loopscope learn --lines --play 10ms quiz.loopscope"
  eventually screen_shows 'step 5 of 5'
}
