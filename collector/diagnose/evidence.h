// What was seen of a thread during one episode: its samples, and the scheduler's account of it.
#pragma once

#include <glib.h>

#include "collector/diagnose/sample.h"

enum { THREAD_STATES = THREAD_STOPPED + 1 };

// The scheduler's account of a thread, so far.
struct thread_reading {
  int64_t time_ns;
  enum thread_state state;  // THREAD_RUNNING if it wants a CPU, whether or not it has one
  int64_t running_ns, queued_ns, sleeps;
};

// How a thread spent the time between two readings.
struct interval {
  int64_t start_ns, end_ns;
  int64_t state_ns[THREAD_STATES];  // signed, as the kernel's account lags: only sums make sense
};
struct interval interval_between(const struct thread_reading *before, const struct thread_reading *after);

// Samples with one key.
struct evidence_group {
  struct sample *sample;
  int64_t count, weight_ns;
};

// How often one of a sample's hashes differed from that of the sample before.
struct turnover {
  uint64_t last;
  int64_t pairs, changes;
};

// Zeroed evidence is empty.
struct evidence {
  GArray *groups;  // of struct evidence_group, in order of first sight; NULL while there are none
  GHashTable *places;
  int64_t state_ns[THREAD_STATES];
  int64_t samples, inside_samples, outside_samples;
  struct turnover calls, callbacks, chains;
  // For the owner to set.
  int64_t throttled_ns;  // by a CPU quota
  bool blind_to_kernel;  // no sample is taken while the thread runs there
};

void evidence_clear(struct evidence *evidence);
void evidence_add_sample(struct evidence *evidence, struct sample *sample);
void evidence_add_interval(struct evidence *evidence, const struct interval *interval);

// All the time that the scheduler has accounted for, and one state's share of it.
int64_t evidence_accounted_ns(const struct evidence *evidence);
double evidence_state_share(const struct evidence *evidence, enum thread_state state);
// Whether several samples all show that the thread is outside uv_run.
bool evidence_shows_outside(const struct evidence *evidence);
// Whether most samples show a server that is starting inside its loop.
bool evidence_shows_starting(const struct evidence *evidence);
// Whether a sample shows it waiting as a worker does between jobs.
bool evidence_shows_parking(const struct evidence *evidence);
// Whether there are several pairs, and nearly all of them differ.
bool turnover_is_high(const struct turnover *turnover);
