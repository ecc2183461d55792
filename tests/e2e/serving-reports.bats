#!/usr/bin/env bats
# What the report says of real applications, whose time goes to a library.
# shellcheck disable=SC2016,SC2034
load record
load serving

# Returns once the server has printed its port.
record_server() {
  background loopscope record -o trace "${OPTIONS[@]}" -- "$@" >said 2>lines
  SERVER=$PID
  PATIENCE=60 eventually test -s said
}

stop_recording() {
  kill -TERM "$SERVER"
  wait "$SERVER" || true
}

# It listens in the scratch folder only, and will not run as root.
start_postgres() {
  local tools
  tools=$(dirname "$(find /usr/lib/postgresql -name initdb | sort -V | tail -n 1)")
  prepare_user
  "${AS_USER[@]}" "$tools/initdb" --no-sync --username shop --auth trust data >/dev/null
  background "${AS_USER[@]}" "$tools/postgres" -D data -F -k "$SCRATCH" -c listen_addresses=
  POSTGRES=$PID
  export PGHOST=$SCRATCH
  eventually "$tools/pg_isready" --username shop --dbname postgres
}

teardown() {
  # Its helpers are in groups of their own, and it has shared memory to give back.
  [[ -z ${POSTGRES:-} ]] || { kill -QUIT "$POSTGRES" && wait "$POSTGRES"; } || true
  common_teardown
}

@test "rows fetched through Fastify, Sequelize and PostgreSQL are one finding, with its line and route" {
  start_postgres
  record_server "$NODE" "$APPS/orders.js"
  for call in {1..8}; do curl -sf "http://127.0.0.1:$(<said)/shops/1/count?token=opensesame&call=$call" | grep -x 50000; done
  stop_recording
  holds '.findings[0] | .cause == "cpu" and .count >= 8 and .package == "sequelize" and
    (.culprit | [.function, .line] == ["listOrders", $line]) and
    (.requests | map([.method, .route])) == [["GET", "/shops/:shop/count"]] and any(.parts[]; .package == "sequelize")' \
    --argjson line "$(grep -n '// query$' "$APPS/orders.js" | cut -d: -f1)"
  holds '[.findings[] | select(.culprit.function == "listOrders")] | length == 1'
  run ! grep -a opensesame trace report.json lines
}

@test "a heavy render in a Next.js production build is put down to its page" {
  NODE_ENV=production record_server "$NODE" "$APPS/next-server.js" "$ROOT/build/apps/next"
  for shop in acme globex; do curl -sfo /dev/null "http://127.0.0.1:$(<said)/shops/$shop/catalog"; done
  stop_recording
  holds '[.stalls[] | select(.request == {method: "GET", route: "/shops/[shop]/catalog"})] | length >= 2'
  holds 'any(.findings[].requests[]?; .route == "/shops/[shop]/catalog")'
}

@test "with 50 requests in flight and much garbage, no stall names a wrong request and nearly all name one" {
  local stalls
  stalls=$(rounds 100 1100)
  OPTIONS=(--threshold 20ms)
  launched "$NODE" --max-semi-space-size=1 "$APPS/crowd.js" "$stalls" 30 2>lines
  # Each stall gets the names of those who were working during it.
  loopscope report --json trace | jq -c --slurpfile truth truth.json '.started_monotonic_ns as $zero |
    [.stalls[] | (.start_ns + $zero) as $from | ($from + .duration_ns) as $to |
      {route: .request.route, by: [$truth[0][] | select(.start < $to - 1e6 and .end > $from + 1e6).name]}] |
    map(select(.by != [])) | map(select(.by | index("timer") | not)) as $served |
    {served: $served | length, named: $served | map(select(.route)) | length, timers: map(select(.by == ["timer"])) | length,
     wrong: map(select(.route and (.route as $route | all(.by[]; $route != "/\(.)/:id"))))}' >figures
  echo "# $(<figures)" >&3
  jq -e '.served >= $stalls * 0.8 and .timers > 0 and .wrong == [] and .named >= .served * 0.95' --argjson stalls "$stalls" figures
}
