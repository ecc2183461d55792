#!/usr/bin/env bats
# A stall after an await has its function, line and request, from each source of events.
# shellcheck disable=SC2016,SC2030,SC2031,SC2034
load record

INVOICES=$PROGRAMS/invoices.js

line_of() { grep -nE "// $1\$" "$INVOICES" | cut -d: -f1; }

# Usage: is_named SOURCE
is_named() {
  holds '.processes[0].source == $source and (.stalls | max_by(.duration_ns) |
    .cause == "cpu" and .phase == "timers" and [.culprit.function, .culprit.line] == ["addUp", $adds] and
    .request == {method: "GET", route: "/invoices/:id"} and
    any(.stack[]; .awaiting and [.function, .line] == ["showInvoice", $awaits]))' \
    --arg source "$1" --argjson adds "$(line_of adds)" --argjson awaits "$(line_of awaits)"
}

@test "a stall after an await has its function, line and request, launched" {
  launched "$NODE" "$INVOICES"
  is_named probe
}

@test "a stall after an await has its function, line and request, launched with perf refused" {
  AS_TRACER=("$BUILD/tests/programs/refuse" perf)
  launched "$NODE" "$INVOICES"
  is_named probe
}

@test "a stall after an await has its function, line and request, attached" {
  attached "$NODE" "$INVOICES"
  is_named ebpf
}

@test "a stall after an await has its function, line and request, watching" {
  AS_TRACER=("$BUILD/tests/programs/refuse" bpf)
  attached "$NODE" "$INVOICES"
  is_named watch
}
