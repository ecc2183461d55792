#include <criterion/criterion.h>

#include "collector/sample/pace.h"
#include "trace/model.h"

#define MS NS_PER_MS

// The share of a core that profiling so many busy loops settles at, when a sample costs 100 µs.
static double settled_cost(int loops) {
  struct sampling_budget budget = {0};
  double share = 0;
  for (int64_t ns = NS_PER_S; ns < 5 * NS_PER_S; ns += NS_PER_S) {
    share = loops * 100e3 / (double)sampling_profile_period_ns(&budget);
    sampling_budget_spend(&budget, (int64_t)(share * NS_PER_S));
    sampling_budget_reckon(&budget, ns);
  }
  return share;
}

Test(pace, the_profile_keeps_to_its_budget_however_many_loops_there_are) {
  cr_expect_float_eq(settled_cost(1), 0.01, 1e-4);
  cr_expect_float_eq(settled_cost(8), 0.02, 1e-3);
  cr_expect_float_eq(settled_cost(1000), 0.02, 1e-3);
}

Test(pace, long_spans_share_a_bounded_rate) {
  struct pace pace = {.threshold_ns = 50 * MS};
  cr_expect_eq(pace_period_ns(&pace, &(struct sampling_budget){.followed = 1}, 20 * MS, 0), 5 * MS);
  cr_expect_eq(pace_period_ns(&pace, &(struct sampling_budget){.followed = 1}, 60 * NS_PER_S, 0), 10 * MS);
  for (size_t crowd = 1; crowd < 5000; crowd++)
    cr_assert_leq((int64_t)crowd * NS_PER_S /
                      pace_period_ns(&pace, &(struct sampling_budget){.followed = crowd}, 20 * MS, 0),
                  1000);
}

Test(pace, false_alarms_and_endless_stalls_make_it_thrifty_for_a_while) {
  struct pace alarmed = {.threshold_ns = 50 * MS}, stalled = alarmed;
  for (int64_t ns = 0; ns < 5 * NS_PER_S; ns += 50 * MS) {
    pace_false_alarm(&alarmed, ns);
    pace_spend(&stalled, 45 * MS, ns);
  }
  cr_expect(pace_trigger_ns(&alarmed, 5 * NS_PER_S) == 25 * MS &&
            pace_trigger_ns(&stalled, 5 * NS_PER_S) == 25 * MS);
  cr_expect(pace_trigger_ns(&alarmed, 10 * NS_PER_S) == 10 * MS &&
            pace_trigger_ns(&stalled, 10 * NS_PER_S) == 10 * MS);
}
