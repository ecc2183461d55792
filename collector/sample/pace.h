// How often threads are sampled, within one budget for the whole recording. It reads no clock.
//
// Every busy loop is sampled for its profile. A span that has grown long is followed closely: the scheduler's
// account of it is read, and it is sampled faster, so that even a short stall has enough samples.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Shared by all threads. Zero it to begin.
struct sampling_budget {
  size_t followed;             // threads, now
  double slowdown;             // what the profile's period is lengthened by, as a share of itself
  int64_t start_ns, spent_ns;  // of the present reckoning
};

// What the collector spent on a sample that only a profile wanted.
void sampling_budget_spend(struct sampling_budget *budget, int64_t cost_ns);
// Once a pass.
void sampling_budget_reckon(struct sampling_budget *budget, int64_t ns);
int64_t sampling_profile_period_ns(const struct sampling_budget *budget);

// One thread's. Set the threshold, and zero the rest.
struct pace {
  int64_t threshold_ns;
  int64_t alarms_forgiven_ns, haste_forgiven_ns;
};

// How old a span must be to be followed.
int64_t pace_trigger_ns(const struct pace *pace, int64_t ns);
int64_t pace_period_ns(const struct pace *pace, const struct sampling_budget *budget, int64_t age_ns,
                       int64_t ns);
// It has been followed for this long since the last call.
void pace_spend(struct pace *pace, int64_t elapsed_ns, int64_t ns);
// A span that was followed has ended as no stall.
void pace_false_alarm(struct pace *pace, int64_t ns);
