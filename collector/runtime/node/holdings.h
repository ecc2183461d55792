// What a loop's JavaScript holds, whether that is idle or busy.
#pragma once

#include "collector/runtime/node/v8/usage.h"
#include "collector/runtime/runtime.h"

// These take a walker that has `node_interpreter`, and the address of a uv_loop_t or uv_stream_t. Each ends
// the life of the latest walk's strings.

// False if the heap cannot be measured.
bool node_heap_usage(struct stack_walker *walker, uint64_t loop, struct v8_usage *usage);
// Appends a struct script_timer for those that keep the loop alive. Any that were too many to look at make up
// a last one, whose frame is unreadable. False if they cannot be read.
bool node_list_timers(struct stack_walker *walker, uint64_t loop, GArray *timers);
// All that the program has written to a stream and libuv has yet to finish, or UNMEASURED.
int64_t node_unsent_bytes(struct stack_walker *walker, uint64_t stream);
