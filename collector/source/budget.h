// Keeps all that attaching costs the machine within one share of a core. Each thing that can be switched off
// is an expense: the hooks on the waits, and each process's uprobes. It reads no clock.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct expense {
  double cost_ns;  // the owner adds to this, and settling takes it
  bool needed;     // it stays on whatever it costs
  bool cut;        // settling sets this if it must go off now; the owner clears it

  double rate;  // the share of a core that it has taken of late
  int64_t on_ns, rest_ns, retry_ns;
};

struct budget {
  double share;  // INFINITY for no limit
  double balance_ns, rate, slice_cost_ns;
  int slices_over;
  int64_t last_ns, slice_start_ns;
};

struct budget budget_new(double share, int64_t ns);
// Takes the costs of the expenses that are on. Past the budget it cuts the dearest, until the rest fit.
void budget_settle(struct budget *budget, struct expense *const *expenses, size_t count, int64_t ns);

// Whether an expense that is off has rested, and would fit at this rate with room to spare.
bool budget_allows(const struct budget *budget, const struct expense *expense, double rate, int64_t ns);
void expense_begin(struct expense *expense, int64_t ns);

// What other processes would pay is known only by switching the hooks on for a moment.
enum trial { TRIAL_GOES_ON, TRIAL_PASSED, TRIAL_FAILED };
// Judges an expense by all that it has cost since it began. One that fails rests the longer the more that
// was.
enum trial budget_try(const struct budget *budget, struct expense *expense, int64_t ns);
