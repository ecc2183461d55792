#include "collector/source/budget.h"

#include <criterion/criterion.h>
#include <math.h>

#include "trace/model.h"

#define PASS_NS (10 * NS_PER_MS)

struct run {
  struct budget budget;
  int64_t ns;
  bool on;
  int windows;
};

// Plays a load whose uprobes would take `share` of a core, and returns what they took.
static double play(struct run *run, double share, int seconds) {
  double spent = 0, tracepoints = share / 15 * PASS_NS;
  for (int64_t end = run->ns + seconds * NS_PER_S; run->ns < end;) {
    run->ns += PASS_NS;
    if (run->on) {
      spent += share * PASS_NS;
      run->on = budget_spend(&run->budget, share * PASS_NS, tracepoints, run->ns);
    } else if ((run->on = budget_allows(&run->budget, tracepoints, run->ns))) {
      budget_open(&run->budget, run->ns);
      run->windows++;
    }
  }
  return spent / (double)(seconds * NS_PER_S);
}

Test(budget, probes_stay_on_under_it_go_in_windows_past_it_and_come_back) {
  struct run run = {budget_new(0.02, 0)};
  play(&run, 0.015, 60);
  cr_assert(run.on && run.windows == 1 && !run.budget.sampling);
  cr_assert_lt(play(&run, 0.12, 120), 0.002);
  cr_assert(run.budget.sampling && run.windows > 30);
  cr_assert_lt(play(&run, 0.9, 120), 0.002);
  play(&run, 0.002, 4);
  cr_assert(run.on && !run.budget.sampling);
}

Test(budget, off_probes_everything) {
  struct run run = {budget_new(INFINITY, 0)};
  cr_assert_gt(play(&run, 0.9, 10), 0.89);
}
