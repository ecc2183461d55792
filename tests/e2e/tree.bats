#!/usr/bin/env bats
# Each check of the tree's shape can fail. They run on a small tree, with the project's own table.
load common

# Usage: write PATH [LINE...]
write() { mkdir -p "$(dirname "$1")" && printf '%s\n' "${@:2}" >"$1"; }

setup() {
  common_setup
  git init -q .
  write scripts/layers.tsv "$(<"$ROOT/scripts/layers.tsv")"
  for header in trace/{event,reader}.h collector/{fold/fold,record/pass}.h viewer/text.h probe/x86_64/hook.h; do write "$header"; done
  write collector/record/pass.c '#include "collector/fold/fold.h"' '#include "trace/reader.h"'
  write collector/runtime/node/v8.c 'bool is_node; char *advice = "Use setImmediate";'
  write collector/arch/x86_64/decode.c 'int id = X86_INS_MOV;'
  "$ROOT/scripts/check-tree.mjs"
}

# Usage: refused WORDS PATH [LINE...]
refused() {
  write "${@:2}"
  run -1 "$ROOT/scripts/check-tree.mjs"
  [[ $output == "$2"*"$1"* ]]
  rm "$2"
}

@test "an include against the layers is refused, however it is spelt" {
  refused 'viewer/ may not use' viewer/a.c '#include "collector/fold/fold.h"'
  refused 'probe/ may not use' probe/a.c '#include "trace/event.h"' '#include "trace/reader.h"'
  refused 'collector/fold/ may not use' collector/fold/a.c '#include "collector/record/pass.h"'
  refused 'collector/fold/ may not use' collector/fold/a.c '#include "../record/pass.h"'
  refused 'collector/record/ may not use' collector/record/a.c '#  include <viewer/text.h>'
  refused 'collector/arch/ may not use' collector/arch/a.c '#include "hook.h"'
}

@test "a circle is refused, among files and in the table" {
  write viewer/b.h '#include "viewer/a.h"'
  refused 'viewer/a.h > viewer/b.h > viewer/a.h' viewer/a.h '#include "viewer/b.h"'
  refused 'trace/ uses viewer/, which is not above it' scripts/layers.tsv $'trace/\tviewer/' $'viewer/\ttrace/'
}

@test "Node's names and a processor's are refused outside their folders" {
  refused 'belongs in collector/runtime/node/' collector/tracee/a.h 'bool is_node;'
  refused 'belongs in collector/runtime/node/' collector/stack/a.c 'locator_v8(locator);'
  refused 'belongs in collector/runtime/node/' collector/diagnose/a.c 'char *advice = "Yield with setImmediate.";'
  refused "belongs in a processor's folder" collector/libuv/a.c 'int id = X86_INS_MOV;'
}

@test "a loose file in the collector, a stray one in the root and a large one are refused" {
  refused 'is in no layer' collector/loose.c
  refused 'is in no layer' collector/misc/a.c
  refused 'does not belong in the root' perf.data
  refused 'no file may pass' docs/large.md "$(printf '%300000s' '')"
}
