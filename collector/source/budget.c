#include "collector/source/budget.h"

#include <glib.h>
#include <math.h>

#include "trace/model.h"

// How much may be spent in a burst, in seconds' worth of the budget; and in a window.
#define BURST_NS NS_PER_S
#define WINDOW_NS (25 * NS_PER_MS)
// The windows get this much of the budget. The rest is for the tracepoints, and for what cannot be measured.
#define WINDOWS_SHARE 0.05
#define SHORTEST_REST_NS NS_PER_S
#define LONGEST_REST_NS (30 * NS_PER_S)
// With phases and work, a tick costs about this many times what its wait does.
#define PROBED_TO_BARE_COST 20

struct budget budget_new(double share, int64_t ns) {
  return (struct budget){.share = share, .last_ns = ns};
}

void budget_open(struct budget *budget, int64_t ns) {
  budget->balance_ns = budget->share * (double)(budget->sampling ? WINDOW_NS : BURST_NS);
  budget->window_cost_ns = 0;
  budget->last_ns = budget->opened_ns = ns;
}

bool budget_spend(struct budget *budget, double uprobes_ns, double tracepoints_ns, int64_t ns) {
  if (isinf(budget->share)) return true;
  double earned = budget->share * (double)(ns - budget->last_ns);
  budget->last_ns = ns;
  budget->window_cost_ns += uprobes_ns;
  budget->balance_ns =
      MIN(budget->balance_ns + earned, budget->share * (double)BURST_NS) - uprobes_ns - tracepoints_ns;
  if (budget->balance_ns >= 0) {
    budget->sampling &= ns - budget->opened_ns < BURST_NS;
    return true;
  }
  double rest = budget->sampling ? budget->window_cost_ns / (budget->share * WINDOWS_SHARE) : 0;
  budget->sampling = true;
  budget->closed_ns = ns;
  budget->window_cost_ns = 0;
  budget->reopen_ns = ns + (int64_t)CLAMP(rest, (double)SHORTEST_REST_NS, (double)LONGEST_REST_NS);
  return false;
}

bool budget_allows(struct budget *budget, double tracepoints_ns, int64_t ns) {
  budget->window_cost_ns += tracepoints_ns;
  int64_t rested = ns - budget->closed_ns;
  if (ns >= budget->reopen_ns) return true;
  if (rested < SHORTEST_REST_NS) return false;
  bool quiet = budget->window_cost_ns * PROBED_TO_BARE_COST < budget->share * (double)rested / 2;
  budget->closed_ns = ns;
  budget->window_cost_ns = 0;
  return quiet;
}
