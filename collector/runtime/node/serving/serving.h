// Whom a stack is working for: the functions that await it, and the request.
#pragma once

#include "collector/runtime/node/serving/awaiting.h"
#include "collector/runtime/node/serving/origin.h"

#define MAX_INLINED 32

struct serving {
  struct v8_heap *heap;
  const struct machine_stack *machine;
  struct v8_task task;
  enum origin origin;
  // The task's functions that have no frame of their own, innermost first. If the last is its callback,
  // `callback_in` is the frame that it was inlined into.
  size_t inlined_count;
  struct v8_object inlined[MAX_INLINED];
  const struct machine_frame *callback_in;
};

// The request's texts are kept in `strings`.
struct request serving_read(const struct serving *serving, struct awaiting *awaiting, GStringChunk *strings);
