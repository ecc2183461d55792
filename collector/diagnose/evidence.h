// The samples and the scheduler's account of one episode, and the diagnosis that follows from them.
#pragma once

#include "collector/diagnose/rules.h"

enum { THREAD_STATES = THREAD_STOPPED + 1 };

// How a thread spent the time between two readings.
struct interval {
  int64_t start_ns, end_ns;
  int64_t state_ns[THREAD_STATES];  // signed, as the kernel's account lags: only sums make sense
};
struct interval interval_between(const struct thread_reading *before, const struct thread_reading *after);

struct evidence {
  GHashTable *groups;
  int64_t state_ns[THREAD_STATES];
  int64_t samples, inside_samples, outside_samples;
  int64_t throttled_ns;  // by a CPU quota
  bool blind_to_kernel;  // no sample is taken while the thread runs there
  uint64_t last_dispatch, last_outer_dispatch;
  int64_t dispatch_pairs, dispatch_changes, outer_dispatch_changes;
};

// Zeroed evidence is empty.
void evidence_clear(struct evidence *evidence);
void evidence_add_sample(struct evidence *evidence, struct sample *sample);
void evidence_add_interval(struct evidence *evidence, const struct interval *interval);

// The phase of most samples, or PHASE_UNKNOWN.
enum phase evidence_phase(const struct evidence *evidence);
// Whether several samples all show that the thread is outside uv_run.
bool evidence_shows_outside(const struct evidence *evidence);
bool evidence_shows_atomics_wait(const struct evidence *evidence);

// Diagnoses an episode whose times and phase are set, and writes it. A `verdict` is used in place of what the
// samples say, and `detail` is added to theirs; either may be NULL. Returns the rule that applied.
const struct rule *evidence_write(struct evidence *evidence, struct program *program, struct episode *episode,
                                  const struct rule *verdict, const char *detail);
// What the scheduler's account alone says: VERDICT_STOPPED, VERDICT_STARVED, VERDICT_THROTTLED, or else NULL.
const struct rule *evidence_scheduling_verdict(const struct evidence *evidence, int64_t duration_ns,
                                               int64_t threshold_ns);
