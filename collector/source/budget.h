// Decides when a process's uprobes are on. They stay on while they and the tracepoints cost less than the
// budget. Past it they come on for short windows, and stay on again once a window shows that the load has
// fallen.
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct budget {
  double share;  // of a core
  bool sampling;
  double balance_ns;
  int64_t last_ns, opened_ns, closed_ns, reopen_ns;
  double window_cost_ns;
};

struct budget budget_new(double share, int64_t ns);
// The uprobes have come on.
void budget_open(struct budget *budget, int64_t ns);
// While they are on: takes what has been spent since the last call. False if they must come off now.
bool budget_spend(struct budget *budget, double uprobes_ns, double tracepoints_ns, int64_t ns);
// While they are off: whether they should come on.
bool budget_allows(struct budget *budget, double tracepoints_ns, int64_t ns);
