// Takes looks at one loop's counters, and finds such loops with no thread's registers.
#pragma once

#include "collector/libuv/counters.h"
#include "collector/proc/clock.h"
#include "collector/proc/proc.h"
#include "collector/source/watcher.h"

struct lookout {
  // Set by the owner.
  struct proc *proc;
  const struct clock *clock;
  int64_t zero_ns;  // the process's CLOCK_MONOTONIC as the recording began
  uint64_t loop;
  bool counts_iterations;

  struct loop_state state;
  struct counters counters;
  struct look look;  // the latest
};

// False once the loop has been closed.
bool lookout_look(struct lookout *lookout);

// A loop that counts its idle time and lies in a thread's own stack, as a Worker's does; or 0.
uint64_t lookout_find_on_stack(struct proc *proc, pid_t tid);
// The same among the variables of the file that holds the code at an address, where libuv's default loop is.
uint64_t lookout_find_default(struct proc *proc, uint64_t code);
