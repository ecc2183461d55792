// How full a V8 heap is, from the counters that `v8.getHeapStatistics()` adds up.
#pragma once

#include "collector/runtime/node/v8/heap.h"

struct v8_usage {
  int64_t used_bytes, limit_bytes;
  // The same without the young generation. V8 aborts when this part is full.
  int64_t old_bytes, old_limit_bytes;
};

// Of the heap that a function is in. False for a V8 that keeps its counters elsewhere.
// `mutex_excess` is what the process's mutexes have over 40 bytes.
bool v8_usage_read(struct v8_heap *heap, struct v8_object function, uint64_t mutex_excess,
                   struct v8_usage *usage);
