// Puts one process's uprobes on while they fit the budget, takes them off when it cuts them, and counts their
// cost.
#pragma once

#include <uv.h>

#include "bpf/tracer.h"
#include "collector/source/budget.h"
#include "collector/tracee/tracee.h"

// What the switches of all processes share. The work is done in the loop's threadpool.
struct uprobe_crew {
  struct tracer *tracer;
  uv_loop_t *loop;
  const struct clock *clock;
  size_t attaching, jobs;
};

struct uprobe_switch {
  struct uprobe_crew *crew;
  struct tracee *tracee;
  struct expense expense;
  struct uprobes *uprobes;  // NULL while they are off
  struct job *attaching;
  bool refused, ever_on;
  bool undecided, waits_for_forks;  // before the first decision
  struct kernel_process counts;
  double fork_cost_ns;
  // For foreseeing their cost: what was counted since `since_ns`, and what a tick cost when they were last
  // on.
  int64_t since_ns;
  uint64_t ticks_before, forks_before;
  double spent_ns, tick_cost_ns;
};

struct uprobe_switch uprobe_switch_new(struct uprobe_crew *crew, struct tracee *tracee);
void uprobe_switch_clear(struct uprobe_switch *self);
// Adds what they have cost since the last call to their expense, and to the tracee's account.
void uprobe_switch_charge(struct uprobe_switch *self);
// After the budget has settled. `ticks` counts the process's so far; without `hooked` its waits are not
// heard.
void uprobe_switch_update(struct uprobe_switch *self, const struct budget *budget, uint64_t ticks,
                          bool hooked, int64_t ns);
// Whether all of them were on at a moment.
bool uprobe_switch_was_on(const struct uprobe_switch *self, int64_t ns);
// Whether they are off for the budget's sake alone.
bool uprobe_switch_is_saving(const struct uprobe_switch *self, const struct budget *budget);
