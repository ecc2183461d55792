#include "collector/source/budget.h"

#include <criterion/criterion.h>
#include <math.h>

#include "trace/model.h"

#define PASS_NS (10 * NS_PER_MS)

struct run {
  struct budget budget;
  struct expense expenses[2];
  bool off[2];
  int64_t ns;
};

// Plays two loads, each a share of a core while it is on, until one is cut. Returns how long that took.
static int64_t play(struct run *run, double first, double second, int64_t longest_ns) {
  int64_t start_ns = run->ns;
  while (run->ns < start_ns + longest_ns) {
    struct expense *on[2];
    size_t count = 0;
    for (size_t index = 0; index < 2; index++) {
      if (run->off[index]) continue;
      on[count++] = &run->expenses[index];
      run->expenses[index].cost_ns += (index ? second : first) * PASS_NS;
    }
    budget_settle(&run->budget, on, count, run->ns += PASS_NS);
    for (size_t index = 0; index < 2; index++) run->off[index] = run->expenses[index].cut;
    for (size_t index = 0; index < count; index++)
      if (on[index]->cut) return run->ns - start_ns;
  }
  return longest_ns;
}

Test(budget, any_load_past_it_is_cut_within_200_ms_and_only_the_dearest) {
  for (int step = 0; step < 30; step++) {
    struct run run = {budget_new(0.02, 0)};
    play(&run, 0.005, 0.013, 10 * NS_PER_S + step * PASS_NS);
    cr_assert(!run.off[0] && !run.off[1]);
    cr_assert_lt(play(&run, 0.005, 0.016 * pow(1.2, step), NS_PER_S), 200 * NS_PER_MS);
    cr_assert(!run.off[0] && run.off[1]);
  }
}

Test(budget, a_short_burst_is_let_through) {
  struct run run = {budget_new(0.02, 0)};
  play(&run, 0.2, 0, 40 * NS_PER_MS);
  cr_assert_eq(play(&run, 0, 0, NS_PER_S), NS_PER_S);
  cr_assert_not(run.off[0]);
}

Test(budget, what_is_needed_stays_and_takes_nothing_cheap_with_it) {
  struct run run = {budget_new(0.02, 0), .expenses[0].needed = true};
  cr_assert_eq(play(&run, 0.5, 0.002, NS_PER_S), NS_PER_S);
  play(&run, 0.5, 0.03, NS_PER_S);
  cr_assert(!run.off[0] && run.off[1]);
}

Test(budget, what_was_cut_comes_back_after_a_rest_that_grows_if_it_does_not_last) {
  struct run run = {budget_new(0.02, 0)};
  struct expense *expense = &run.expenses[0];
  for (int64_t rest_ns = NS_PER_S; rest_ns < 20 * NS_PER_S; rest_ns *= 2) {
    play(&run, 0.5, 0, NS_PER_S);
    play(&run, 0, 0, rest_ns - PASS_NS);
    cr_assert_not(budget_allows(&run.budget, expense, 0.001, run.ns));
    play(&run, 0, 0, PASS_NS);
    cr_assert(budget_allows(&run.budget, expense, 0.001, run.ns));
    cr_assert_not(budget_allows(&run.budget, expense, 0.019, run.ns));
    expense_begin(expense, run.ns);
    run.off[0] = false;
  }
}

Test(budget, trials_that_fail_take_a_tenth_of_it_and_one_that_fits_passes) {
  struct budget budget = budget_new(0.02, 0);
  struct expense expense = {.cost_ns = 0.6 * PASS_NS};
  cr_assert_eq(budget_try(&budget, &expense, PASS_NS), TRIAL_FAILED);
  cr_assert_leq(expense.cost_ns / (double)expense.retry_ns, 0.002);
  expense.cost_ns = 0.01 * PASS_NS;
  cr_assert_eq(budget_try(&budget, &expense, PASS_NS), TRIAL_GOES_ON);
  expense.cost_ns *= 10;
  cr_assert_eq(budget_try(&budget, &expense, 10 * PASS_NS), TRIAL_PASSED);
}

Test(budget, off_cuts_nothing) {
  struct run run = {budget_new(INFINITY, 0)};
  cr_assert_eq(play(&run, 0.9, 5, 10 * NS_PER_S), 10 * NS_PER_S);
}
