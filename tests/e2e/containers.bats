#!/usr/bin/env bats
# Processes as a recorder for a whole machine meets them: many, under other names, and in other namespaces.
# shellcheck disable=SC2016,SC2030,SC2031,SC2034,SC2153
load record

teardown() {
  common_teardown
  [[ -z ${GROUP:-} ]] || eventually find "$GROUP" -depth -type d -delete
}

@test "from another cgroup namespace, a quota on the pod is named and no code is blamed" {
  needs_root
  if [[ -e /sys/fs/cgroup/cpu/cpu.cfs_quota_us ]]; then
    GROUP=$(mktemp -d /sys/fs/cgroup/cpu/loopscope-test.XXXXXX)
    mkdir -p "$GROUP"/{shop/server,agent/recorder}
    echo 10000 >"$GROUP/shop/cpu.cfs_quota_us"
  else
    GROUP=$(mktemp -d /sys/fs/cgroup/loopscope-test.XXXXXX)
    echo +cpu >"$GROUP/cgroup.subtree_control"
    mkdir -p "$GROUP"/{shop/server,agent/recorder}
    echo 10000 100000 >"$GROUP/shop/cpu.max"
  fi
  local enter='echo $$ >"$0/cgroup.procs" && exec "$@"'
  start sh -c "$enter" "$GROUP/shop/server" "$SCENES" compute 600
  AS_TRACER=(sh -c "$enter" "$GROUP/agent/recorder" unshare --cgroup --mount sh -c 'mount -t tmpfs none /sys/fs/cgroup && exec "$@"' -)
  attach -p "$TARGET"
  touch go
  wait "$TRACER"
  finds cpu-starved '' 'cgroup was throttled'
}

@test "a cluster's processes are named by their package and their place, also in record's lines and hook" {
  echo '{"name": "shop-api"}' >package.json
  cat >server.js <<'JS'
const cluster = require('node:cluster');
const pause = () => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 200);
if (cluster.isPrimary) [1, 2].forEach(() => cluster.fork());
else setTimeout(() => (pause(), setTimeout(process.exit, 1200)), 10);
JS
  OPTIONS=(--on-stall 'cat >>stalls')
  launched "$NODE" server.js hush-argument 2>log
  holds '[.processes[].name] | sort == ["shop-api primary", "shop-api worker 1", "shop-api worker 2"]'
  grep -E 'shop-api worker 2 .*stall.* pause' log
  grep -F '"shop-api worker 2"' stalls
}

@test "a process in another container is named with its host" {
  needs_root
  echo web-7d9f >hostname
  launched unshare --uts --mount sh -c 'mount --bind hostname /etc/hostname && exec "$0" compute 100' "$SCENES"
  holds '[.processes[].name] == ["scenes on web-7d9f"]'
}

@test "--runtime takes a Node by any title, now or later, and no other program that is called node" {
  needs_root
  cp "$SCENES" node_exporter
  echo 'process.title = process.argv[2]; setInterval(() => {}, 10)' >titled.js
  unshare --pid --fork --mount-proc --kill-child bash -ec '
    ./node_exporter compute &
    "$0" titled.js next-server &
    until test -e ready && pgrep next-server; do sleep 0.05; done
    loopscope record -o trace --runtime node 2>log &
    tracer=$!
    until grep -q "recording to" log; do ((SECONDS < 30)); sleep 0.05; done
    "$0" titled.js late &
    until loopscope report --json trace | jq -e ".loops | length >= 2"; do ((SECONDS < 30)); sleep 0.05; done
    kill $tracer && wait $tracer' "$NODE"
  holds '.processes | length == 2 and all(.runtime | startswith("node ")) and any(.name == "next-server")'
}

@test "a URL or a login that is used as a path or given to a child stays out of the trace" {
  launched "$NODE" -e 'setTimeout(() => {
    const secret = "hush" + "/K7";
    for (const path of [`postgres://app:${secret}@db`, `app:${secret}@tcp(db)`, "plain.txt"]) require("fs").stat(path, () => {});
    require("child_process").spawnSync("sh", ["-c", "sleep 0.2; true", `-p${secret}`, `https://${secret}@host`]);
  }, 100)'
  is "SELECT group_concat(detail, ' ') FROM (SELECT detail FROM work WHERE kind = 'fs.stat' ORDER BY detail)" '*** plain.txt postgres://***'
  finds child-process '(anonymous)' 'sleep 0.2'
  run ! grep -a hush trace
}
