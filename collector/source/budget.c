#include "collector/source/budget.h"

#include <glib.h>
#include <math.h>

#include "trace/model.h"

// A burst may spend what is earned in this time. A load that lasts is cut after so many slices, even if it
// has spent less.
#define BURST_NS (500 * NS_PER_MS)
#define SLICE_NS (40 * NS_PER_MS)
#define MOST_SLICES_OVER 3
// Something comes back, or stays after a cut, only within this much of the budget, so that it does not flap.
#define ROOMY 0.75
#define TRIAL_NS (100 * NS_PER_MS)
#define TRIALS_SHARE 0.1  // of the budget
#define SHORTEST_REST_NS NS_PER_S
#define LONGEST_REST_NS (60 * NS_PER_S)

struct budget budget_new(double share, int64_t ns) {
  return (struct budget){
      .share = share, .balance_ns = share * (double)BURST_NS, .last_ns = ns, .slice_start_ns = ns};
}

void expense_begin(struct expense *expense, int64_t ns) {
  expense->cost_ns = expense->rate = 0;
  expense->cut = false;
  expense->on_ns = ns;
}

// One that did not last rests twice as long as the time before.
static void cut(struct expense *expense, int64_t ns) {
  bool lasted = ns - expense->on_ns > 2 * expense->rest_ns;
  expense->rest_ns = lasted ? SHORTEST_REST_NS : MIN(2 * expense->rest_ns, LONGEST_REST_NS);
  expense->retry_ns = ns + expense->rest_ns;
  expense->cut = true;
}

static bool cut_dearest(struct budget *budget, struct expense *const *expenses, size_t count, int64_t ns) {
  struct expense *dearest = NULL;
  for (struct expense *const *each = expenses; each < expenses + count; each++)
    if (!(*each)->needed && !(*each)->cut && (*each)->rate > (dearest ? dearest->rate : 0)) dearest = *each;
  if (!dearest) return false;
  cut(dearest, ns);
  budget->rate -= dearest->rate;
  return true;
}

static bool is_over(struct budget *budget, double cost_ns, int64_t ns) {
  double earned = budget->share * (double)(ns - budget->last_ns);
  budget->balance_ns = MIN(budget->balance_ns + earned - cost_ns, budget->share * (double)BURST_NS);
  budget->slice_cost_ns += cost_ns;
  if (ns - budget->slice_start_ns >= SLICE_NS) {
    bool over = budget->slice_cost_ns > budget->share * (double)(ns - budget->slice_start_ns);
    budget->slices_over = over ? budget->slices_over + 1 : 0;
    budget->slice_cost_ns = 0;
    budget->slice_start_ns = ns;
  }
  return budget->balance_ns < 0 || budget->slices_over >= MOST_SLICES_OVER;
}

void budget_settle(struct budget *budget, struct expense *const *expenses, size_t count, int64_t ns) {
  double elapsed = (double)(ns - budget->last_ns), cost_ns = 0;
  if (elapsed <= 0) return;
  double weight = MIN(elapsed / (double)SLICE_NS, 1);
  budget->rate = 0;
  for (struct expense *const *each = expenses; each < expenses + count; each++) {
    struct expense *expense = *each;
    // What cannot be cut leaves a little of the budget to the rest, which are not to blame for it.
    double counted = expense->needed ? MIN(expense->cost_ns, budget->share * elapsed / 2) : expense->cost_ns;
    expense->rate += weight * (counted / elapsed - expense->rate);
    expense->cost_ns = 0;
    budget->rate += expense->rate;
    cost_ns += counted;
  }
  if (!isinf(budget->share) && is_over(budget, cost_ns, ns)) {
    while (budget->rate > budget->share * ROOMY && cut_dearest(budget, expenses, count, ns)) continue;
    budget->balance_ns = MAX(budget->balance_ns, 0);
    budget->slices_over = 0;
  }
  budget->last_ns = ns;
}

bool budget_allows(const struct budget *budget, const struct expense *expense, double rate, int64_t ns) {
  return ns >= expense->retry_ns && budget->rate + rate < budget->share * ROOMY;
}

enum trial budget_try(const struct budget *budget, struct expense *expense, int64_t ns) {
  double room = budget->share * ROOMY - budget->rate;
  if (expense->cost_ns <= room * (double)MAX(ns - expense->on_ns, TRIAL_NS))
    return ns - expense->on_ns >= TRIAL_NS ? TRIAL_PASSED : TRIAL_GOES_ON;
  double rest_ns = expense->cost_ns / (budget->share * TRIALS_SHARE);
  expense->retry_ns = ns + (int64_t)CLAMP(rest_ns, (double)SHORTEST_REST_NS, (double)LONGEST_REST_NS);
  return TRIAL_FAILED;
}
