#include "collector/sample/pace.h"

#include <glib.h>

#include "trace/model.h"

#define PROFILE_PERIOD_NS (10 * NS_PER_MS)
// Of a core, for all profiles together.
#define PROFILE_BUDGET 0.02
#define RECKONING_NS (500 * NS_PER_MS)
#define MOST_SLOWDOWN 1000

// A span is followed from this part of the threshold, and gets about eight samples in the rest.
#define TRIGGER_DIVISOR 5
#define PERIOD_DIVISOR 10
#define SHORTEST_PERIOD_NS (500 * NS_PER_US)
// The period doubles each time that a span has lasted this many of them, until it is the profile's.
#define PERIODS_A_DOUBLING 250
#define THREADS_AT_FULL_RATE 4

// Each sample interrupts the thread, which is dear in a virtual machine. So a loop whose spans keep ending
// short of a stall, or that stalls without end, is followed later and at half the rate. Each allowance is a
// burst, and a rate at which it is forgiven.
#define THRIFTY_TRIGGER_DIVISOR 2
#define FALSE_ALARM_NS (500 * NS_PER_MS)
#define FALSE_ALARM_BURST_NS (10 * FALSE_ALARM_NS)
#define HASTE_FORGIVENESS 10
#define HASTE_BURST_NS (3 * NS_PER_S * HASTE_FORGIVENESS)

void sampling_budget_spend(struct sampling_budget *budget, int64_t cost_ns) {
  budget->spent_ns += cost_ns;
}

void sampling_budget_reckon(struct sampling_budget *budget, int64_t ns) {
  int64_t length = ns - budget->start_ns;
  if (length < RECKONING_NS) return;
  double excess = (double)budget->spent_ns / (PROFILE_BUDGET * (double)length);
  budget->slowdown = CLAMP((1 + budget->slowdown) * excess - 1, 0, MOST_SLOWDOWN);
  budget->start_ns = ns;
  budget->spent_ns = 0;
}

int64_t sampling_profile_period_ns(const struct sampling_budget *budget) {
  return (int64_t)((double)PROFILE_PERIOD_NS * (1 + budget->slowdown));
}

static bool is_thrifty(const struct pace *pace, int64_t ns) {
  return pace->alarms_forgiven_ns > ns + FALSE_ALARM_BURST_NS ||
         pace->haste_forgiven_ns > ns + HASTE_BURST_NS;
}

int64_t pace_trigger_ns(const struct pace *pace, int64_t ns) {
  return pace->threshold_ns / (is_thrifty(pace, ns) ? THRIFTY_TRIGGER_DIVISOR : TRIGGER_DIVISOR);
}

int64_t pace_period_ns(const struct pace *pace, const struct sampling_budget *budget, int64_t age_ns,
                       int64_t ns) {
  int64_t period = CLAMP(pace->threshold_ns / PERIOD_DIVISOR, SHORTEST_PERIOD_NS, PROFILE_PERIOD_NS / 2);
  if (is_thrifty(pace, ns)) period *= 2;
  while (period < PROFILE_PERIOD_NS && age_ns > PERIODS_A_DOUBLING * period) period *= 2;
  period = MIN(period, PROFILE_PERIOD_NS);
  // When everything stalls at once the machine is short of CPU, and we must not add to that.
  for (size_t crowd = budget->followed; crowd > THREADS_AT_FULL_RATE; crowd /= 2) period *= 2;
  return period;
}

void pace_spend(struct pace *pace, int64_t elapsed_ns, int64_t ns) {
  // The cap lets the full rate come back within seconds.
  pace->haste_forgiven_ns = MIN(MAX(pace->haste_forgiven_ns, ns) + elapsed_ns * HASTE_FORGIVENESS,
                                ns + HASTE_BURST_NS + 2 * NS_PER_S);
}

void pace_false_alarm(struct pace *pace, int64_t ns) {
  pace->alarms_forgiven_ns = CLAMP(pace->alarms_forgiven_ns, ns, ns + FALSE_ALARM_BURST_NS) + FALSE_ALARM_NS;
}
