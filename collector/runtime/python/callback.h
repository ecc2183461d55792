// The callback of an asyncio loop that spins. Each call of it lasts a microsecond, and is over before its
// frame can be read, but the loop's own frame shows which it keeps calling.
#pragma once

#include "collector/runtime/python/frames.h"

// Whether this is the frame of asyncio's that runs one tick.
bool python_callback_is_caller(const struct python_frame *frame);
// `functions` are where the native functions inside `caller` begin. False unless they show that a callback
// was running, and the loop is now running the same one again and again. `frame` is at its first line.
bool python_callback_find(struct python_heap *heap, struct python_codes *codes,
                          const struct python_frame *caller, const uint64_t *functions, size_t count,
                          struct python_frame *frame);
