// asyncio's tasks: which one is running, and the coroutines of those that wait for it.
#pragma once

#include "collector/runtime/python/frames.h"

// What is learnt of one process. All zeros at first.
struct python_tasks {
  uint64_t running;         // the dictionary of each loop's running task, until 3.13
  uint64_t sought;          // in which walk that was last looked for
  uint64_t thread_task;     // where a thread points to its running task, from 3.14
  uint64_t task_coroutine;  // where a task points to its coroutine
};

// The task whose coroutine is among the thread's frames, or 0.
uint64_t python_task_running(struct python_heap *heap, struct python_tasks *tasks, uint64_t thread,
                             const GArray *frames);
// The caller frees it. NULL if it cannot be read.
char *python_task_name(struct python_heap *heap, const struct python_tasks *tasks, uint64_t task);
// Appends the frames of the task that waits for this one, innermost first, and so on outwards.
void python_task_add_awaiting(struct python_heap *heap, struct python_codes *codes,
                              const struct python_tasks *tasks, uint64_t task, GArray *frames);
