// Says what a callback of a libuv loop is for, from the handle that libuv's frames were working on.
#pragma once

#include "collector/libuv/loaded.h"
#include "collector/sample/syscall.h"

// Such as "a timer" or "the connection with 10.0.0.7:5432". `run` is uv_run's frame. The caller frees it;
// NULL if no handle stands out.
char *trigger_describe(const struct loaded_libuv *uv, uint64_t loop, const struct stack *stack,
                       const struct snapshot *snapshot, size_t run, struct peer_cache *peers);
