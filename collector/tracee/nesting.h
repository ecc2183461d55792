// Tells a loop's own wait from one that a callback makes by running the same loop again.
#pragma once

#include "collector/tracee/tracee.h"

// Once a pass. It looks at the thread only in a wait that is deeper on the stack than its loop's has been.
void nesting_check(struct thread *thread);
// How many calls of uv_run a stack holds.
size_t nesting_count_runs(const struct loaded_libuv *uv, const struct stack *stack);
