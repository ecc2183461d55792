// The piece of work that a stack is doing: one callback, or one promise's reaction. Frames further out only
// happened to run the queue that it was in.
#pragma once

#include "collector/runtime/node/v8/heap.h"
#include "collector/stack/unwind.h"

struct v8_task {
  size_t frame_count;          // how many machine frames, from the innermost, are its own
  struct v8_object generator;  // the async function or generator that it has resumed, if any
  struct v8_object promise;    // that it will settle, if any
  uint64_t context;            // of its outermost JavaScript frame, or 0
};

struct v8_task v8_task_of(struct v8_heap *heap, const struct machine_stack *machine);

// The promise itself if something waits for it. But when an async function returns a promise, its own starts
// to wait only a microtask later. If that is still queued, the result is that function's promise.
struct v8_object v8_task_awaited(struct v8_heap *heap, const struct v8_task *task, struct v8_object promise);

// The closure that a JavaScript frame is running: as an unchecked pointer, and as an object. Any other frame
// has 0 and nothing.
uint64_t v8_frame_function(struct v8_heap *heap, const struct machine_frame *frame);
struct v8_object v8_frame_closure(struct v8_heap *heap, const struct machine_frame *frame);
// Whether any of the frame's own slots points to an object, if only as a leftover.
bool v8_frame_holds(struct v8_heap *heap, const struct machine_frame *frame, struct v8_object object);
// Its `this`, then its arguments. Returns how many. A frame's other slots may hold leftovers of earlier
// calls.
size_t v8_frame_arguments(struct v8_heap *heap, const struct machine_frame *frame, uint64_t *words,
                          size_t capacity);
// Whether the frame is still on the live stack, with the same function and arguments.
bool v8_frame_still_runs(struct v8_heap *heap, const struct machine_frame *frame);
