// What to ask of a process before any uprobe goes into it. The kernel does to the thread what the file's
// instruction would have done, which is right only if the process runs that very instruction in the usual
// way.
#pragma once

#include "collector/libuv/loaded.h"

// NULL if uprobes are safe, or else a static note for the reader that says why there are none.
const char *uprobes_hazard(const struct loaded_libuv *uv);
// From the text of /proc/PID/status.
bool status_shows_shadow_stack(const char *status);

// What each fork will take longer from the first uprobe on, even once they are all off again: the kernel
// copies the page tables of a mapping that has ever been written to.
double uprobes_fork_cost_ns(const struct loaded_libuv *uv);
// Whether it has a child, or has had one.
bool process_has_forked(pid_t pid);
