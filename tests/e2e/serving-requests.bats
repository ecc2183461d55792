#!/usr/bin/env bats
# The request that a sample was serving, under Node's own servers and real frameworks.
# shellcheck disable=SC2016,SC2034
load common
load stacks
load serving

JSON=(--header 'Content-Type: application/json' --data '{"note":"opensesame"}')

names_each_place() {
  local place
  for place in "$@"; do names 'GET /orders/:id' "/orders/17?token=opensesame&at=$place"; done
  run ! grep opensesame samples
}

# Cold, and after enough requests to be optimised.
for_each_heat() {
  local warm
  for warm in 0 "$(rounds 300 3000)"; do
    WARM=$warm PATIENCE=60 start "$NODE" "${@:2}"
    "$1"
    stop
  done
}

names_common_routes() {
  names 'GET /shops/:shop' '/shops/acme?token=opensesame'
  names 'GET /shops/:shop/orders' /shops/acme/orders
  names 'GET /api/v2/teams/:team/lists/:list/:item' /api/v2/teams/teams/lists/to%20do/7
}

names_express_routes() {
  names_common_routes
  names 'GET /api/v2/teams/:team/lists/:list' /api/v2/teams/7/lists/7
  names 'GET /admin/people/:person/card' /admin/people/alice/card
  names 'GET /:id/:id/show' /keys/opensesame/show
  # These are in no route: not yet, and no longer.
  names 'POST /shops/:shop/notes' /shops/acme/notes "${JSON[@]}"
  names 'GET /passing/:id' /passing/17
}

names_fastify_routes() {
  names_common_routes
  names 'POST /shops/:shop/notes' /shops/acme/notes "${JSON[@]}"
}

@test "node:http names a request in its handler, its callbacks and what it awaits" {
  each_place() { names_each_place now awaited 'then' callback body timed; }
  for_each_heat each_place "$SERVING/plain.js" http
}

@test "https and http2 name their requests" {
  make_certificate
  start "$NODE" "$SERVING/plain.js" https
  SCHEME=https names_each_place now awaited
  CURL=(--http2-prior-knowledge)
  start "$NODE" "$SERVING/plain.js" http2
  names_each_place now awaited callback
  start "$NODE" "$SERVING/plain.js" http2-streams
  names_each_place now awaited
}

@test "a timer, an immediate and a Worker's message are named, and serve none of the open requests" {
  start "$NODE" "$SERVING/plain.js" http
  names none '/?at=interval'
  always '.trigger == "an interval of 25 ms"'
  names none '/?at=timer'
  always '.trigger == "a timer of 7 ms"'
  names none '/?at=ended'
  always '.trigger == "an immediate"'
  names none '/?at=message'
  always '.trigger == $trigger' --arg trigger "a Worker's message"
}

@test "work that two routes await is neither's" {
  start "$NODE" "$SERVING/plain.js" http
  send '/first?at=shared'
  names none '/second?at=shared'
}

@test "a queued job is not put down to the request whose job started it" {
  start "$NODE" "$SERVING/plain.js" http
  send '/first?at=ahead'
  eventually test -e ahead
  names 'GET /second' '/second?at=queued'
}

@test "Express 4 gives patterns, through mounted routers" {
  for_each_heat names_express_routes "$APPS/frameworks.js" express4
}

@test "Express 5 gives patterns, through mounted routers" {
  for_each_heat names_express_routes "$APPS/frameworks.js" express5
}

@test "Fastify gives patterns" {
  for_each_heat names_fastify_routes "$APPS/frameworks.js" fastify
}

@test "Koa gives patterns" {
  for_each_heat names_common_routes "$APPS/frameworks.js" koa
}

@test "NestJS gives patterns, through an interceptor too" {
  for_each_heat names_common_routes "$APPS/frameworks.js" nest
}

@test "Next.js gives the page that is being rendered, in a production build" {
  names_pages() {
    names 'GET /shops/[shop]' '/shops/acme?token=opensesame'
    names 'GET /shops/[shop]/orders' /shops/acme/orders
    names 'GET /shops/[shop]/cart' /shops/acme/cart
    names 'GET /api/stock/[item]' /api/stock/pencil
    names 'GET /reports/[year]' /reports/2020
  }
  WARM=$(rounds 0 500) PATIENCE=60 NODE_ENV=production start "$NODE" "$APPS/next-server.js" "$ROOT/build/apps/next"
  names_pages
}
