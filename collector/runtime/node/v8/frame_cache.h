// Remembers which functions a machine frame turned out to be running, since finding out takes a dozen reads
// of the process and a profile meets the same frames again and again.
//
// V8 reuses addresses, so an answer is given again only while the frame's closure still has the same function
// and every object that the answer names still begins with the same bytes.
#pragma once

#include "collector/runtime/node/v8/code.h"

#define V8_MAX_CACHED_CALLS 6

// What a frame's own stack says of it. The last two are 0 for compiled code, whose address says it all.
struct v8_frame_key {
  uint64_t pc, bytecode, bytecode_offset;
};

struct v8_frame_answer {
  uint64_t shared;  // the function of the frame's closure
  uint64_t code;    // the header of its compiled code, or 0
  size_t count;
  struct v8_call calls[V8_MAX_CACHED_CALLS];
};

struct v8_frame_cache;

struct v8_frame_cache *v8_frame_cache_new(void);
void v8_frame_cache_free(struct v8_frame_cache *cache);

// Asks for what checking the frame's answer will need, so that one read can serve a whole stack.
void v8_frame_cache_expect(struct v8_frame_cache *cache, struct v8_heap *heap, struct v8_frame_key key,
                           uint64_t closure);
// NULL unless there is an answer that still holds. It lives until the next call.
const struct v8_frame_answer *v8_frame_cache_find(struct v8_frame_cache *cache, struct v8_heap *heap,
                                                  struct v8_frame_key key, uint64_t closure);
void v8_frame_cache_add(struct v8_frame_cache *cache, struct v8_heap *heap, struct v8_frame_key key,
                        const struct v8_frame_answer *answer);
