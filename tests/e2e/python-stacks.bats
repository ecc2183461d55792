#!/usr/bin/env bats
# Python's frames, tasks and requests.
# shellcheck disable=SC2016,SC2030,SC2031,SC2034
load common
load stacks
load python

RUNNING='[.frames[] | select(.kind == "python" and (.awaiting | not))]'

# Starts a shape and samples it: its frames must be those that Python itself gives.
agrees_with_python() {
  start "$PYTHON" "$PYTHONS/shapes.py" "$1"
  SAMPLE_OPTIONS=(--tid "$(jq .tid said)")
  soon 100 ".complete and all(.frames[]; .kind != \"unreadable\") and ($RUNNING | map({function, file, line})) as \$ours |
    \$ours[0].function == \"hold\" and \$ours[1:] == \$python" --argjson python "$(jq .frames said)"
}

@test "methods, properties, generators, long files, any alphabet and a thread among others, asleep and running" {
  for shape in methods generators unicode thread; do
    for spin in '' 1; do
      SPIN=$spin agrees_with_python $shape
      stop
    done
  done
}

@test "native frames stand in order among Python's, and a built-in function has its Python name" {
  agrees_with_python awaiting
  share_holds 100 '(names | index("time.sleep") + 1 == index("hold")) and (.frames[0].file | test("libc")) and
    (.frames | map(select(.awaiting | not)) | last.kind == "native")'
}

@test "a stack that is too deep keeps both ends" {
  start "$PYTHON" "$PYTHONS/shapes.py" deep
  soon 100 '(own | [first.function, last.function]) == ["hold", "<module>"] and (.frames | length) == 256'
}

@test "the tasks that await the running one, through await, gather, a group, wait, wait_for and shield" {
  agrees_with_python awaiting
  expected=$(for mark in shields limits waits gathers delegates begins; do python_line shapes.py $mark; done | jq -s .)
  share_holds 100 '.task == "blocker" and (own | map(select(.awaiting and .function != "grouped").line)) == $lines' \
    --argjson lines "$expected"
  stop
  agrees_with_python unawaited
  share_holds 100 '.task == "Task-2" and all(.frames[]; .awaiting | not)'
}

@test "a regular expression is known by its pattern" {
  start "$PYTHON" "$PYTHONS/shapes.py" regex
  soon 100 '.subject == "^(\\w+\\s?)+$" and (names | index("re.Pattern.match")) and own[0].line == $line' \
    --argjson line "$(python_line shapes.py matches)"
}

@test "garbage collection is known for what it is" {
  start "$PYTHON" "$PYTHONS/shapes.py" collecting
  soon 90 '(names | index("(garbage collection)")) and own[0].function == "collecting"'
}

@test "a thread that waits for the GIL names the one that holds it" {
  start "$PYTHON" "$PYTHONS/shapes.py" gil
  soon 90 '(names | index("(waiting for the GIL)")) and .subject == $holder' \
    --arg holder "held by cruncher in crunch shapes.py:$(python_line shapes.py crunches)"
}

@test "the standard library and installed packages are not the application, unless it is one of them" {
  packages=venv/lib/python3.99/site-packages
  mkdir -p $packages/shop venv/bin
  echo 'import time
def query(): print("ready", flush=True); time.sleep(1000)' >$packages/orm.py
  echo 'import orm, contextlib
@contextlib.contextmanager
def sell(): yield orm.query()
def main(): sell().__enter__()' >$packages/shop/__init__.py
  echo 'import shop; shop.main()' | tee $packages/shop/__main__.py venv/bin/shop venv/bin/uvicorn >other.py
  export PYTHONPATH=$PWD/$packages
  for command in '-m shop' venv/bin/shop 'venv/bin/uvicorn --port 80 shop.main:app'; do
    # shellcheck disable=SC2086
    start "$PYTHON" $command
    soon 100 '(own | map(.function))[:2] == ["sell", "main"] and [.frames[].package | values][0] == "orm" and
      all(own[]; .file | endswith("uvicorn") | not)'
    stop
  done
  start "$PYTHON" other.py
  soon 100 '(own | map(.function)) == ["<module>"] and [.frames[].package | values] == ["orm", "shop", "shop"]'
}

@test "FastAPI's routes, under a router, a mount and a middleware, on both loops" {
  needs_modules fastapi uvicorn uvloop requests
  start_upstream 1000
  export SLEEP=1000
  for each in 'asyncio GET /shops/7/prices/tea?token=x /shops/{shop}/prices/{item} fetch_price' \
    'uvloop POST /admin/stock/tea /admin/stock/{item} recount' 'uvloop GET /audited/42 /audited/:id recount'; do
    read -r loop method path route function <<<"$each"
    background "$PYTHON" -m uvicorn --app-dir "$PYTHONS" --loop "$loop" --uds socket --log-level error shop:app
    server=$PID
    eventually ask GET /docs
    background ask "$method" "$path"
    PID=$server
    soon 100 '[.method, .route, own[0].function] == $ARGS.positional' --args "$method" "$route" "$function"
    stop
    rm socket
  done
}

@test "aiohttp's routes" {
  needs_modules aiohttp
  start "$PYTHON" "$PYTHONS/exports.py" socket
  server=$PID
  soon 100 '.route == null and .task == null'
  background ask PUT /reports/exports/7
  PID=$server
  soon 100 '[.method, .route, own[0].function] == ["PUT", "/reports/exports/{id}", "export"]'
}

@test "a Python whose interpreter is a shared library" {
  # shellcheck disable=SC2046
  echo 'int Py_BytesMain(int, char **); int main(int count, char **words) { return Py_BytesMain(count, words); }' |
    cc -g -xc - $(pkg-config --libs python3-embed) -o python
  PYTHON=$PWD/python PYTHONHOME=/usr agrees_with_python awaiting
  share_holds 100 'all(own[]; .kind == "python") and any(.frames[]; .file | test("libpython3")) and .task == "blocker"'
}

@test "an unknown Python keeps its native frames, and says so" {
  cp /usr/bin/python3 python
  address=$(nm -D python | awk '$3 == "Py_Version" { print $1 }')
  base=$(readelf -lW python | awk '$1 == "LOAD" { print $3; exit }')
  printf '\143' | dd of=python bs=1 seek=$((16#$address - base + 2)) conv=notrunc status=none
  start env PYTHONHOME=/usr ./python "$PYTHONS/shapes.py" methods
  soon 100 '.asleep and all(.frames[]; .kind == "native" and (.application | not)) and (names | index("_PyEval_EvalFrameDefault"))'
  sample 2>notes
  [ "$(grep -c 'native frames only' notes)" = 1 ]
}

@test "heavy allocation gives no frame that was not on the stack" {
  start "$PYTHON" "$PYTHONS/churn.py"
  sample --count "$(rounds 1500 20000)"
  share_holds 100 "$GENUINE"
  share_holds 50 'any(names[]; startswith("outer"))'
  share_holds 1 'any(names[]; test("_leaf"))'
  sample --count 100 --late 5
  share_holds 100 "$GENUINE"
}
