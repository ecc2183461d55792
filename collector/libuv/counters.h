// Reads the counters that libuv keeps for a loop with UV_METRICS_IDLE_TIME, as Node's have, out of a running
// process. Times are those of the process's own CLOCK_MONOTONIC.
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct proc;

// What changes as a loop turns, all read at one instant.
struct counters {
  uint64_t iterations, events;  // 0 before libuv 1.45
  uint64_t wait_start_ns;       // of the wait that it is in, if that may block; else 0
  uint64_t idle_ns;             // in the waits that have ended
};

struct loop_state {
  uint64_t counters;  // where they are
  uint64_t clock_ms;  // libuv sets this as each wait ends, and at times later
  uint32_t watched, timers, handles, requests;
  uint64_t next_timer;  // its node in the heap, or 0
};

// False once the loop has been closed.
bool counters_read_loop(struct proc *proc, uint64_t loop, struct loop_state *state);
bool counters_read(struct proc *proc, uint64_t address, bool counts_iterations, struct counters *counters);
// The timeout of the wait that the loop is in, or -1 for none.
int counters_timeout_ms(struct proc *proc, const struct loop_state *state);

// The first loop that itself lies between two addresses and counts its idle time, or 0.
uint64_t counters_find_loop(struct proc *proc, uint64_t start, uint64_t end);
