// From libuv's loop and handles to the JavaScript that Node runs on them.
#pragma once

#include "collector/runtime/node/v8/heap.h"

// What has been found of a process's loops so far.
struct environments;

struct environments *environments_new(void);
void environments_free(struct environments *environments);

// A function of Node's timers module in the loop's own heap, which has that module's variables in scope.
// Nothing for a loop that runs no JavaScript.
struct v8_object environment_timers(struct environments *environments, struct v8_heap *heap, uint64_t loop);

// What the JavaScript stream that owns a uv_stream_t has yet to write, or UNMEASURED.
int64_t environment_unsent_bytes(struct v8_heap *heap, uint64_t stream);
