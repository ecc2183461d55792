// Python's own record of a thread: which one belongs to a stack, and which holds the GIL.
#pragma once

#include "collector/runtime/python/frames.h"
#include "collector/stack/unwind.h"

// Where recent threads were found.
struct python_thread_hints {
  uint64_t threads[61];
};

// The PyThreadState of the thread with these machine frames, or 0 if it is running no Python.
uint64_t python_thread_find(struct python_heap *heap, struct python_thread_hints *hints, pid_t tid,
                            const struct machine_stack *machine);
// The thread that holds the GIL of this one's interpreter, or 0.
uint64_t python_thread_gil_holder(struct python_heap *heap, uint64_t thread);
// Whether it is collecting garbage.
bool python_thread_collects(struct python_heap *heap, uint64_t thread);
// The name that the threading module gave the thread with these frames, or NULL. The caller frees it.
char *python_thread_name(struct python_heap *heap, const GArray *frames);
