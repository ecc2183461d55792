// Switches the kernel's hooks on the waits, which all traced processes share, and counts what they cost the
// whole machine.
#pragma once

#include <uv.h>

#include "bpf/tracer.h"
#include "collector/source/budget.h"

enum hooks_state { HOOKS_ON, HOOKS_GOING_OFF, HOOKS_OFF, HOOKS_COMING_ON, HOOKS_ON_TRIAL };

struct hooks {
  // Set by the owner. They are on at first.
  struct tracer *tracer;
  uv_loop_t *loop;  // whose threadpool switches them
  struct expense expense;

  enum hooks_state state;
  bool switching, refused;
  struct kernel_calls calls;
  uv_work_t job;
};

// Adds what they have cost since the last call to their expense, and returns it.
double hooks_charge(struct hooks *hooks);
// Call it after the budget has settled, and after every loop has been given to watching if they were cut.
// `waits_a_ns` is how often the traced loops wait.
void hooks_update(struct hooks *hooks, const struct budget *budget, double waits_a_ns, int64_t ns);
