// A libuv as one process has loaded it, and what a stack's addresses say in its terms.
#pragma once

#include "collector/libuv/sites.h"
#include "collector/proc/proc.h"

struct loaded_libuv {
  struct proc *proc;
  const struct libuv *code;  // NULL if the process has none
  uint64_t bias;
};

// The first among the process's files, or the one that holds an address.
struct loaded_libuv libuv_find(struct proc *proc);
struct loaded_libuv libuv_find_at(struct proc *proc, uint64_t address);

// Addresses go innermost first. The outermost that is uv_run's, or `count`.
size_t libuv_run_frame(const struct loaded_libuv *uv, const uint64_t *addresses, size_t count);
// PHASE_OUTSIDE if the stack is complete and has no uv_run; PHASE_UNKNOWN if it cannot be told.
enum phase libuv_stack_phase(const struct loaded_libuv *uv, const uint64_t *addresses, size_t count,
                             bool complete);
