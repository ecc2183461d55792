// A libuv's sites, as each source wants them.
#pragma once

#include "bpf/tracer.h"
#include "collector/libuv/sites.h"
#include "probe/ring.h"

// The calls for the probe to redirect, in a libuv that is loaded at `bias`. Empty if it cannot redirect them
// all.
void plan_redirects(const struct libuv *libuv, uint64_t bias, struct ring_plan *plan);
// The places for uprobes. Returns how many.
size_t plan_uprobes(const struct libuv *libuv, struct uprobe_place places[LIBUV_MAX_SITES]);
