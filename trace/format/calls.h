// Every stack of a trace, as one tree. A call is a frame and the call that it was made from, so stacks share
// their outer frames. A stack's id is that of its innermost call. Calls are numbered from 1, and packed into
// blocks by their numbers.
#pragma once

#include "trace/format/block.h"
#include "trace/format/database.h"

enum { CALLS_IN_BLOCK = 1024 };
// CALL_BACK is how many calls earlier its caller came; 0 for an outermost call.
enum { CALL_BACK, CALL_FRAME, CALL_COLUMNS };
extern const struct layout call_layout;

static inline int64_t call_block(int64_t call) {
  return (call - 1) / CALLS_IN_BLOCK;
}

// Keeps up to `most_blocks` unpacked. A stored call never changes, so they stay true as the trace grows.
struct call_cache;
struct call_cache *call_cache_new(struct database *database, unsigned most_blocks);
void call_cache_free(struct call_cache *cache);
// Fills up to DEEPEST_STACK frames' ids, innermost first, and returns how many: 0 if any call is missing.
size_t call_cache_stack(struct call_cache *cache, int64_t stack, int64_t *frames);
