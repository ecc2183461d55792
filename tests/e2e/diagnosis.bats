#!/usr/bin/env bats
# Causes and culprits beyond the incidents: C programs, saturation, quotas, and what was hung before we came.
# The helpers read and set variables, which shellcheck cannot follow.
# shellcheck disable=SC2030,SC2031,SC2034,SC2153
load record

teardown() {
  common_teardown
  [[ -z ${GROUP:-} ]] || eventually rmdir "$GROUP"
}

@test "a C program's stalls get their cause, their evidence and their line" {
  launched "$SCENES" compute
  finds cpu burn
  holds '.stalls[0] | (.culprit.file | endswith("scenes.c")) and .culprit.line > 0 and .running_ns > .asleep_ns'
  launched "$SCENES" ask_database
  finds sync-net ask_database "127.0.0.1:$(jq .port facts.json)"
  holds '.stalls[0] | .asleep_ns > 0.9 * .duration_ns'
  launched "$SCENES" run_backup
  finds child-process run_backup 'sleep 0.4'
}

@test "a full pool names a C program's work callback, and lookups their own limit" {
  launched "$SCENES" pool
  finds pool-saturated hash_block 'all 4 workers held by hash_block'
  launched "$SCENES" lookups
  finds pool-saturated '' 'the 2 workers that lookups may use held by dns.lookup db.invalid'
}

@test "an addon's work is named by its file" {
  cc -shared -fPIC -O2 "$PROGRAMS/addon/resize.c" -o resize.node
  launched "$NODE" -e 'require("./resize.node")'
  finds pool-saturated resize_in_pool 'held by resize.node'
}

@test "a 50 ms stall gets at least three samples, through perf or without it" {
  prepare_user
  cp "$BUILD/tests/programs/refuse" "$SCENES_JS" "$PROGRAMS/go.js" .
  launched "$NODE" scenes.js briefStalls
  # The first may come while the symbols are still being read.
  holds '.stalls | length >= 20 and all(.[1:][]; .samples >= 3)'
  rm trace ready
  AS_TRACER=("${AS_USER[@]}" ./refuse perf)
  launched "$(node_for_user)" scenes.js briefStalls
  holds '.stalls | length >= 20 and all(.[1:][]; .samples >= 3)'
}

# Usage: sampled_less MOST   MOST is under what a stall of 55 ms gets at the full rate.
sampled_less() {
  launched "$NODE" "$SCENES_JS" endlessStalls
  holds "[.stalls[] | select(.samples >= 3 and .culprit.function == \"burn\").samples] | length >= 140 and (.[-21:] | sort[10]) <= $1"
}

@test "a loop that stalls without end is sampled less, and its stalls still have their culprit" {
  sampled_less 6
  AS_TRACER=("$BUILD/tests/programs/refuse" perf)
  sampled_less 9
}

@test "a loop with many spans that fall short of a stall is sampled later, and its stalls still have their culprit" {
  launched "$NODE" "$SCENES_JS" nearStalls
  holds '[.stalls[] | select(.samples >= 3 and .culprit.function == "burn").samples] | length >= 14 and sort[length / 2 | floor] <= 6'
}

@test "sampling cuts no system call short, through perf or without it" {
  launched "$SCENES" sleep_between_work
  holds '.stalls[0].samples > 50'
  AS_TRACER=("$BUILD/tests/programs/refuse" perf)
  launched "$SCENES" sleep_between_work
  holds '.stalls[0].samples > 50'
}

@test "a CPU quota is named, and no code is blamed for it" {
  needs_root
  if [[ -e /sys/fs/cgroup/cpu/cpu.cfs_quota_us ]]; then
    GROUP=$(mktemp -d /sys/fs/cgroup/cpu/loopscope-test.XXXXXX)
    echo 10000 >"$GROUP/cpu.cfs_quota_us"
  else
    GROUP=$(mktemp -d /sys/fs/cgroup/loopscope-test.XXXXXX)
    echo 10000 100000 >"$GROUP/cpu.max"
  fi
  # shellcheck disable=SC2016
  launched sh -c 'echo $$ >"$0/cgroup.procs" && exec "$1" compute 600' "$GROUP" "$SCENES"
  finds cpu-starved '' 'cgroup was throttled'
}

@test "a 5 ms Express route is no finding at half load, and saturates the loop at full load" {
  start_express loopscope record -o trace --
  curl -s "$URL/compute"
  "$NODE" -e 'let left = 600;
    const next = () => require("node:http").get(process.argv[1], (r) => r.resume().on("end", () => --left && setTimeout(next, 5)));
    next();' "$URL/compute"
  holds '.findings == [] and .loops[0].utilization > 0.3'
  wrk -t1 -c4 -d7s "$URL/compute"
  finds loop-saturated priceBasket
  wrk -t1 -c32 -d6s "$URL/compute"
  finds loop-saturated priceBasket
}

@test "a long job that runs in slices, with nothing waiting, does not saturate its loop" {
  launched "$NODE" -e 'const end = Date.now() + 6500;
    setImmediate(function slice() {
      for (const until = Date.now() + 20; Date.now() < until; ) globalThis.kept = [until];
      if (Date.now() < end) setImmediate(slice);
    });'
  holds '.loops[0].utilization > 0.9 and all(.findings[]; .cause != "loop-saturated")'
}

@test "what delivers a dependency's data is not the cause of its computing" {
  mkdir -p node_modules/indexer
  echo 'module.exports = function buildIndex() { for (const end = Date.now() + 200; Date.now() < end; ); };' >node_modules/indexer/index.js
  for call in 'fs.stat(".", indexer)' 'fs.promises.stat(".").then(indexer)' 'zlib.gzip("text", indexer)' 'crypto.randomBytes(8, indexer)'; do
    launched "$NODE" -e "const indexer = require('indexer'), crypto = require('node:crypto'); $call"
    finds cpu buildIndex
  done
}

dump_holds() {
  loopscope dump --json -p "$TARGET" >dump.json || return
  jq -e "$1" dump.json >/dev/null || { jq -c 'del(..|.stack?)' dump.json; return 1; }
}

start_stuck() {
  start "$NODE" "$SCENES_JS" "$1"
  touch go
  eventually test -e hanging
}

@test "a loop that hung before we came is diagnosed by dump, without eBPF, and by record" {
  needs_root
  start_stuck hang
  sleep 0.3
  dump_holds '.stalls[0] | .ongoing and .began_earlier and .phase == "timers" and .cause == "cpu" and .culprit.function == "burn"
    and any(.stack[]; .function == "hangForever") and (.detail | test("busy since"))'
  dump_holds '.loops | length == 1 and .[0].ticks == null'
  run -0 "$BUILD/tests/programs/refuse" bpf loopscope dump -p "$TARGET"
  [[ $output == *burn*scenes.js* ]]
  loopscope record -o trace -d 1s -p "$TARGET"
  holds '.stalls | length == 1 and (.[0] | .ongoing and .phase == "timers" and .culprit.function == "burn")'
}

@test "a loop that was already inside execSync is stalled, not waiting" {
  needs_root
  start_stuck hangInChild
  eventually dump_holds '.stalls[0] | .cause == "child-process" and (.detail | test("sleep 60")) and .culprit.function == "hangInChild"'
  loopscope record -o trace -d 1s -p "$TARGET"
  finds child-process hangInChild 'sleep 60'
}

@test "a pool that jammed before we came shows its workers, its queue and the loop's handles" {
  needs_root
  start_stuck jam
  dump_holds '.findings[0].cause == "pool-saturated" and .stalls == [] and (.loops[0].handles | test("1 tcp.*7 requests"))
    and (.pools[0] | .queued == 3 and ([.outstanding[] | select(.worker) | [.kind, .detail]] | sort)
      == [range(4) | ["fs.open", "feed-\(.).fifo"]])'
  run -0 loopscope dump -p "$TARGET"
  [[ $output == *fs.open*feed-0.fifo* && $output == *'1 tcp'* ]]
  for budget in 2% 0%; do
    loopscope record --force -o trace -d 1s --budget $budget -p "$TARGET"
    finds pool-saturated '' 'held by fs.open feed-.\.fifo; waiting: fs.stat \(3\)'
  done
}

@test "a dump of a healthy server finds nothing, and shows it waiting" {
  start_express
  dump_holds '.findings == [] and (.loops | length == 1) and (.episodes[0] | .kind == "instant" and .phase == "wait" and any(.stack[]; .function == "uv_run"))'
}
