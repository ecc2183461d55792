#!/usr/bin/env bats
# Servers as they are found: stripped, without libuv, in containers, changing, busy, or without root.
# The helpers read and set variables, which shellcheck cannot follow.
# shellcheck disable=SC2030,SC2031,SC2034,SC2153
load record

RUNTIMES=$PROGRAMS/runtimes

# Usage: stripped_libuv PHASE WORK COMMAND...
stripped_libuv() {
  for way in launched attached; do
    $way "${@:3}"
    holds "any(.stalls[]; .phase == \"$1\" and (.phase_inferred | not) and .duration_ns >= 15e7) and any(.pools[].work[]; .kind == \"$2\")"
    holds '.loops[0] | (.runtime | test("^(libuv 1|python 3)")) and .phase_ns.poll > 0'
  done
}

@test "Debian's stripped libuv under Lua" { stripped_libuv timers fs.stat lua5.1 "$RUNTIMES/stall.lua"; }
@test "Debian's stripped libuv under Python's uvloop" { stripped_libuv idle dns.lookup /usr/bin/python3 "$RUNTIMES/stall.py" uvloop; }
@test "Debian's stripped libuv under Neovim" {
  HOME=$SCRATCH stripped_libuv timers fs.stat nvim --headless --clean -n -c "luafile $RUNTIMES/stall.lua"
}

@test "Debian's stripped Node gives phases, work and JavaScript culprits" {
  needs_root
  NODE=$(find_node debian)
  attached "$NODE" "$SCENES_JS" phases
  holds '[.stalls[] | [.phase, .culprit.function]] == [["timers", "burn"], ["poll", "burn"], ["check", "burn"]]'
  attached "$NODE" "$SCENES_JS" hashes
  holds '.pools[0].work[0] | .kind == "crypto.pbkdf2" and .count == 8'
}

@test "a musl program, attached and launched, and a glibc one that uses epoll_pwait2" {
  musl-gcc -O2 -g "$PROGRAMS/epoll-only.c" -o musl
  for program in ./musl "$BUILD/tests/programs/epoll-only"; do
    for way in launched attached; do
      $way "$program"
      finds cpu rebuild_index
      holds '(.stalls | length == 1) and .loops[0].idle_ns >= 1e8'
    done
  done
}

@test "file requests that go through io_uring are said to" {
  [[ $("$NODE" --version) == v20.* ]] || NODE=$(find_node 20)
  UV_USE_IO_URING=1 launched "$NODE" "$SCENES_JS" counts
  holds '.pools == [] and any(.notes[]; test("io_uring"))'
  UV_USE_IO_URING=0 launched "$NODE" "$SCENES_JS" counts
  holds '.pools[0].work[0].count == 100 and .notes == []'
}

@test "Python's asyncio gets ticks, stalls and stacks from epoll alone" {
  attached /usr/bin/python3 "$RUNTIMES/stall.py" asyncio
  holds '(.loops[0] | (.runtime | startswith("python 3")) and .ticks > 2 and .phase_ns == null and .lag_ns.max >= 15e7)
    and (.stalls | length == 1) and (.stalls[0] | .cause == "wait" and any(.stack[]; .function == "main"))'
}

@test "threads that take turns at one descriptor are not stalled between their turns" {
  for way in launched attached; do
    $way "$BUILD/tests/programs/taking-turns"
    holds '.stalls == [] and (.loops | length == 2 and all(.ticks > 2 and .lag_ns.max < 5e7))'
  done
}

@test "Redis gets ticks, ready descriptors, stalls and native stacks" {
  needs_root
  background redis-server --port 0 --unixsocket redis.sock --save '' --enable-debug-command yes >/dev/null
  TARGET=$PID
  eventually redis-cli -s redis.sock ping
  attach -p "$TARGET"
  redis-cli -s redis.sock debug sleep 0.3
  detach
  holds '.ending == "left running" and (.stalls[0] | .cause == "wait" and .culprit.function == "debugCommand")'
  is 'SELECT max(ready) FROM ticks' 1
  redis-cli -s redis.sock ping
}

@test "nginx's workers are traced through their master, also those that a reload brings" {
  needs_root
  echo "daemon off; pid nginx.pid; worker_processes 2; events {}
    http { access_log off; server { listen unix:$SCRATCH/nginx.sock; return 200; } }" >nginx.conf
  background nginx -p "$SCRATCH" -c nginx.conf -e stderr
  TARGET=$PID
  eventually curl -f --unix-socket nginx.sock http://localhost/
  eventually test "$(wc -w <"/proc/$TARGET/task/$TARGET/children")" = 2
  attach -p "$TARGET"
  curl -f --unix-socket nginx.sock http://localhost/
  kill -HUP "$TARGET"
  eventually holds '(.loops | length == 4) and any(.loops[]; .ticks > 0)'
  is 'SELECT max(ready) > 0 FROM ticks' 1
}

# Runs a copy of Node that only the container can see, and that is deleted once it runs.
# shellcheck disable=SC2016
CONTAINED='mount -t tmpfs none inside && cp "$0" inside/server && cp "$1" "${1%/*}/go.js" inside &&
  { (until test -e ready; do sleep 0.05; done; rm inside/server; touch deleted) & exec inside/server inside/scenes.js phases; }'

@test "a target in other PID, mount and user namespaces, whose binary has been deleted" {
  needs_root
  mkdir inside
  start unshare --user --map-root-user --pid --mount --fork --mount-proc sh -c "$CONTAINED" "$(command -v node)" "$SCENES_JS"
  eventually test -e deleted
  attach -p "$TARGET"
  touch go
  wait "$TRACER"
  holds '[.stalls[] | [.phase, .culprit.function]] == [["timers", "burn"], ["poll", "burn"], ["check", "burn"]] and .loops[0].pid > 2'
  phases_match timers
}

# Runs a function of this file as the first process of a PID namespace.
in_pid_namespace() {
  needs_root
  export NODE SCENES SCENES_JS PROGRAMS
  unshare --pid --fork --mount-proc --kill-child bash -ec "$(declare -f eventually "$1"); $1" 3>&-
}

as_sidecar() {
  "$NODE" "$SCENES_JS" phases &
  eventually test -e ready
  loopscope record --budget off -o trace -p "$(<ready)" 2>log &
  eventually grep -q 'recording to' log
  touch go
  wait
}

@test "loopscope itself inside a PID namespace, as a sidecar" {
  in_pid_namespace as_sidecar
  holds ".loops[0].pid == $(<ready) and [.stalls[] | [.phase, .culprit.function]] == [[\"timers\", \"burn\"], [\"poll\", \"burn\"], [\"check\", \"burn\"]]"
}

with_reused_pid() {
  "$NODE" "$SCENES_JS" serve &
  local keeper=$!
  "$SCENES" compute &
  local first=$!
  eventually test -e "/proc/$first/fd/4" -a -s ready
  loopscope record -o trace -p "$keeper,$first" 2>log &
  local tracer=$!
  eventually grep -q 'recording to' log
  kill -KILL $first
  wait $first || true
  echo $((first - 1)) >/proc/sys/kernel/ns_last_pid
  (touch go && exec "$SCENES" compute) &
  test $! = $first
  wait $first
  kill -INT $tracer
  wait $tracer
}

@test "several pids are followed, and a process that reuses one is not" {
  in_pid_namespace with_reused_pid
  holds '(.processes | length == 2) and any(.processes[]; .exit_signal == 9) and .stalls == []'
}

with_matches() {
  touch go
  "$NODE" "$SCENES_JS" serve early-bird &
  "$NODE" "$SCENES_JS" serve bystander &
  eventually test -e ready
  loopscope record --keep-arguments -o trace --match 'scenes\.js serve \w+-bird' 2>log &
  local tracer=$!
  eventually grep -q 'recording to' log
  "$NODE" "$SCENES_JS" serve late-bird &
  eventually sh -c "loopscope report --json trace | jq -en 'input.loops | length == 2 and all(.ticks > 5)'"
  kill -INT $tracer
  wait $tracer
}

@test "--match follows what matches now and later, and nothing else" {
  in_pid_namespace with_matches
  holds '[.processes[].command | split(" ")[-1]] == ["early-bird", "late-bird"]'
}

with_a_list() {
  cp "$(command -v node)" renamed
  touch go
  sleep 60 &
  ./renamed "$SCENES_JS" serve --token=hunter2 &
  LD_PRELOAD=$(dirname "$(command -v loopscope)")/libloopscope.so "$SCENES" flood 60000 &
  unshare --pid --fork "$NODE" "$SCENES_JS" serve &
  eventually sh -c 'loopscope ps --keep-arguments | tee list | grep -c "node [0-9]" | grep 2'
  eventually sh -c 'loopscope ps --keep-arguments | tee list | sed -n 2p | grep flood'
}

@test "ps lists the loops, busiest first, and knows Node by what it holds" {
  in_pid_namespace with_a_list
  cat list
  [[ $(wc -l <list) == 4 ]]
  grep -E '^ *[0-9]+ +root +libuv 1\.[0-9.]+ +1 +[0-9]{2,3}% +- +library +.*scenes flood' list
  grep -E "node $(node -p process.versions.node) +1 +[0-9]+% +- +ebpf +\./renamed .* --token=\*\*\*" list
  grep -E 'pid:\[[0-9]+\] +ebpf' list
}

with_a_collector() {
  loopscope record -o trace -- "$NODE" "$SCENES_JS" serve &
  eventually test -e ready
  loopscope ps --keep-arguments >list
}

@test "ps does not take a collector for a program that has the library" {
  in_pid_namespace with_a_collector
  cat list
  grep -E ' ebpf +loopscope record' list
  grep -E ' library +[^ ]*node .*scenes.js' list
}

@test "without root or perf, its own user attaches to a program that has the library, again and again" {
  needs_root
  prepare_user
  cp "$BUILD/tests/programs/refuse" "$SCENES_JS" "$PROGRAMS/go.js" .
  start "${AS_USER[@]}" env "LD_PRELOAD=$SCRATCH/bin/libloopscope.so.0" "$(node_for_user)" scenes.js serve
  touch go
  AS_TRACER=("${AS_USER[@]}" ./refuse perf)
  for _ in 1 2 3; do
    attach -p "$TARGET"
    eventually is 'SELECT sum(iterations) > 10 AND max(handles) > 0 FROM ticks' 1
    kill -USR2 "$TARGET"
    eventually holds '.stalls | length == 1 and (.[0].ongoing | not)'
    detach
    holds '(.stalls[0] | .culprit.function == "burn" and .phase == "poll") and .processes[0].source == "probe" and (.loops | length == 1)'
  done
  run -1 setpriv --reuid 4242 --regid 4242 --clear-groups loopscope record -o other -p "$TARGET"
  [[ $output == *CAP_SYS_PTRACE* && ! -e other ]]
}

@test "a program that is linked with the library is read through its ring, unless eBPF is asked for" {
  needs_root
  background "$BUILD/demo-server" >log
  TARGET=$PID
  eventually grep -q listening log
  attach -p "$TARGET"
  eventually holds '.processes[0].source == "probe" and (.loops[0] | .name == "shop" and .ticks > 50 and .phase_ns == null)'
  detach
  attach --ebpf -p "$TARGET"
  eventually holds '.processes[0].source == "ebpf" and .loops[0].phase_ns.poll > 0'
}

@test "the documented capabilities are enough, for another user's process" {
  needs_root
  prepare_user
  cp "$SCENES_JS" "$PROGRAMS/go.js" .
  local capabilities=+bpf,+perfmon,+sys_ptrace,+dac_read_search
  AS_TRACER=(setpriv --reuid 4242 --regid 4242 --clear-groups --inh-caps "$capabilities" --ambient-caps "$capabilities")
  attached "${AS_USER[@]}" "$(node_for_user)" scenes.js phases
  holds '.notes == [] and [.stalls[] | [.phase, .phase_inferred, .culprit.function]] == [["timers", false, "burn"], ["poll", false, "burn"], ["check", false, "burn"]]'
  start "${AS_USER[@]}" "$(node_for_user)" scenes.js serve
  capabilities=+perfmon,+sys_ptrace,+dac_read_search
  setpriv --reuid 4242 --regid 4242 --clear-groups --inh-caps $capabilities --ambient-caps $capabilities loopscope dump -p "$TARGET"
}

@test "past the budget a flood of ticks is watched, and their count and a stall's phase stay right" {
  echo "const scene = require('$PROGRAMS/go.js');
    const now = () => ({ ns: Number(process.hrtime.bigint()), ticks: performance.nodeTiming.uvMetricsInfo.loopCount });
    function compress() { for (const end = Date.now() + 150; Date.now() < end; ); }
    scene(() => {
      let first;
      const end = Date.now() + 2000;
      setTimeout(compress, 600);
      setImmediate(function again() {
        first ??= now();
        if (Date.now() < end) return setImmediate(again);
        const last = now();
        require('fs').writeFileSync('facts.json', JSON.stringify({ from: first.ns, to: last.ns, ticks: last.ticks - first.ticks }));
        setTimeout(() => {}, 20);
      });
    });" >busy.js
  BUDGET=2% attached "$NODE" busy.js
  holds '.lost_events == 0 and any(.stretches[]; .kind == "watched") and .target_cost_ns > 0'
  holds '.stalls | length == 1 and (.[0] | .phase == "timers" and .culprit.function == "compress" and .duration_ns > 144e6)'
  is "SELECT sum(iterations) BETWEEN $(jq .ticks facts.json) AND $(jq .ticks facts.json) + 100 FROM ticks" 1
  is 'SELECT sum(unphased_ns) > 0.8 * sum(busy_ns) FROM ticks' 1
  loopscope report trace | grep 'watched'
  attached "$NODE" busy.js
  holds '.stretches == [] and (.stalls[0] | .phase == "timers" and (.phase_inferred | not))'
}

@test "connections that wait to be accepted are a depth" {
  echo "const server = require('net').createServer().listen(0, '127.0.0.1', () => setTimeout(() => {
      require('fs').writeFileSync('port', String(server.address().port));
      for (const end = Date.now() + 1500; Date.now() < end; );
    }, 500));" >deaf.js
  background loopscope record -o trace -- "$NODE" deaf.js
  eventually test -s port
  for _ in 1 2 3 4 5; do : <"/dev/tcp/127.0.0.1/$(<port)"; done
  eventually is 'SELECT max(backlog) FROM ticks' 5
}
