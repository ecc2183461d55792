#!/usr/bin/env bats
# Whose code a frame is.
# shellcheck disable=SC2016,SC2034
load common
load stacks

HOLD='require("fs").writeSync(1, "ready\n"); Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);'

# Usage: install_package FOLDER NAME CODE
install_package() {
  mkdir -p "$1/node_modules/$2"
  echo "$3" >"$1/node_modules/$2/index.js"
}

# Usage: owners_are FUNCTION:OWNER..., innermost first, of the named functions outside Node itself.
owners_are() {
  soon 100 '[.frames[] | select(.kind == "js" and (.file | startswith("node:") | not) and .function != "(anonymous)") |
    "\(.function):\(if .application then "application" else .package end)"] | join(" ") == $owners' --arg owners "$*"
}

@test "an application that is installed under node_modules, started through a link, with a title of its own" {
  install_package lib @acme/shop 'process.title = "shop"; process.chdir("/"); setTimeout(function sell() { require("orm")(); });'
  install_package lib/node_modules/@acme/shop orm 'module.exports = function query() { require("@db/driver")(); };'
  install_package lib @db/driver "module.exports = function parse() { $HOLD };"
  ln -s lib/node_modules/@acme/shop/index.js shop
  start "$NODE" --require node:fs --no-warnings ./shop --port 80
  owners_are parse:@db/driver query:orm sell:application
}

@test "a framework's launcher is a dependency, though it is the main script" {
  install_package . next "setTimeout(() => require('../../page.js')(function render() { $HOLD }));"
  echo 'module.exports = function page(render) { render(); };' >page.js
  start "$NODE" node_modules/next/index.js
  owners_are render:next page:application
}

@test "Yarn's loader and its cache are not the application, and its workspaces are" {
  install_package .yarn/cache/pg-npm-8.zip pg 'module.exports = function query() { require(`${process.cwd()}/.pnp.cjs`)(); };'
  echo "module.exports = function resolveRequest() { $HOLD };" >.pnp.cjs
  mkdir -p .yarn/__virtual__/api/1/packages
  echo 'setTimeout(function list() { require(`${process.cwd()}/.yarn/cache/pg-npm-8.zip/node_modules/pg`)(); });' \
    >.yarn/__virtual__/api/1/packages/api.js
  start "$NODE" .yarn/__virtual__/api/1/packages/api.js
  owners_are resolveRequest:yarn query:pg list:application
}

@test "a declared folder is the application's, less the dependencies inside it" {
  install_package . ours 'module.exports = function price() { require("theirs")(); };'
  install_package node_modules/ours theirs "module.exports = function round() { $HOLD };"
  install_package . ours-too 'module.exports = function wrap() { require("ours")(); };'
  echo 'setTimeout(function main() { require("ours-too")(); });' >app.js
  start "$NODE" app.js
  owners_are round:theirs price:ours wrap:ours-too main:application
  SAMPLE_OPTIONS=(--application ./node_modules/ours/ --application .)
  owners_are round:theirs price:application wrap:ours-too main:application
}

@test "two functions without names are told apart by where they begin" {
  printf '%s\n' "const inner = [() => {" "  $HOLD }];" "setTimeout(  () => {" "  inner[0](); });" >app.js
  start "$NODE" app.js
  soon 100 'own | map([.line, .function_line, .function_column, .minified]) == [[2, 1, 16, false], [4, 3, 14, false]]'
}

@test "a preloaded library is not the application" {
  echo '#include <unistd.h>
    pid_t getppid(void) { if (write(1, "ready", 5) > 0) pause(); return 1; }' | cc -g -shared -fPIC -xc - -o libshim.so.1
  echo '#include <unistd.h>
    int main(void) { return getppid() + 1; }' | cc -g -xc - -o program
  ln -s libshim.so.1 link.so
  start env LD_PRELOAD=./link.so ./program
  soon 100 '(names | index("getppid")) and (own | map(.function)) == ["main"]'
  SAMPLE_OPTIONS=(--application libshim.so.1)
  soon 100 '(own | map(.function)) == ["getppid", "main"]'
}
