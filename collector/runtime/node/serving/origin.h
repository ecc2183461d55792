// What Node is running a callback for, as told by its own functions at the outer end of the stack.
#pragma once

#include "collector/runtime/node/v8/function.h"
#include "collector/runtime/node/v8/task.h"

#define ORIGIN_MESSAGE_TEXT "a Worker's message"

enum origin { ORIGIN_UNKNOWN, ORIGIN_TIMER, ORIGIN_IMMEDIATE, ORIGIN_MESSAGE, ORIGIN_STREAM };

// Whether a function is one from which Node starts callbacks. The innermost such function decides.
bool origin_of(const struct v8_function *function, enum origin *origin);

// The timer, immediate or tick whose callback is running now, if it has this property. `module` is a function
// of Node's that runs them.
struct v8_object origin_running(struct v8_heap *heap, struct v8_object module, const char *property);
// The closure of a callback that was inlined into the frame from which Node started it, or nothing.
struct v8_object origin_inlined_callback(struct v8_heap *heap, enum origin origin,
                                         const struct machine_frame *starter);

// Such as "an interval of 100 ms", kept in `strings`. NULL where libuv's handle says as much. `starter` is
// the machine frame of the function that decided.
const char *origin_describe(struct v8_heap *heap, enum origin origin, const struct machine_stack *machine,
                            size_t starter, GStringChunk *strings);
