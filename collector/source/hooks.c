#include "collector/source/hooks.h"

#include <glib.h>

double hooks_charge(struct hooks *hooks) {
  if (hooks->state == HOOKS_OFF) return 0;
  struct tracer_costs costs = tracer_costs(hooks->tracer);
  struct kernel_calls calls = tracer_calls(hooks->tracer);
  double cost_ns = (double)(calls.hooked - hooks->calls.hooked) * costs.call_ns +
                   (double)(calls.waits - hooks->calls.waits) * costs.wait_ns;
  hooks->calls = calls;
  hooks->expense.cost_ns += cost_ns;
  return cost_ns;
}

static void run_job(uv_work_t *job) {
  struct hooks *hooks = job->data;
  if (hooks->state == HOOKS_GOING_OFF) {
    tracer_unhook_waits(hooks->tracer);
  } else {
    hooks->refused = !tracer_hook_waits(hooks->tracer);
  }
}

static void end_job(uv_work_t *job, int status) {
  (void)status;
  ((struct hooks *)job->data)->switching = false;
}

static void start_job(struct hooks *hooks, enum hooks_state state) {
  hooks->state = state;
  hooks->switching = true;
  hooks->job.data = hooks;
  uv_queue_work(hooks->loop, &hooks->job, run_job, end_job);
}

void hooks_update(struct hooks *hooks, const struct budget *budget, double waits_a_ns, int64_t ns) {
  struct expense *expense = &hooks->expense;
  struct tracer_costs costs = tracer_costs(hooks->tracer);
  if (hooks->switching) return;
  if (hooks->state == HOOKS_GOING_OFF) hooks->state = HOOKS_OFF;
  if (hooks->state == HOOKS_COMING_ON) hooks->state = hooks->refused ? HOOKS_OFF : HOOKS_ON_TRIAL;
  if (hooks->state == HOOKS_ON && expense->cut) {
    start_job(hooks, HOOKS_GOING_OFF);
  } else if (hooks->state == HOOKS_ON_TRIAL) {
    enum trial trial = expense->needed ? TRIAL_PASSED : budget_try(budget, expense, ns);
    if (trial == TRIAL_FAILED) start_job(hooks, HOOKS_GOING_OFF);
    if (trial != TRIAL_PASSED) return;
    hooks->state = HOOKS_ON;
    expense_begin(expense, ns);
  } else if (hooks->state == HOOKS_OFF && !hooks->refused &&
             (expense->needed ||
              budget_allows(budget, expense, waits_a_ns * (costs.call_ns + costs.wait_ns), ns))) {
    expense_begin(expense, ns);
    start_job(hooks, HOOKS_COMING_ON);
  }
}
